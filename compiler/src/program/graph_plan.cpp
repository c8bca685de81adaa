#include "program/graph_plan.h"

#include <algorithm>

#include "program/kernel.h"
#include "retape/kernels/check.h"
#include "retape/kernels/indexing.h"
#include "retape/kernels/network.h"
#include "retape/kernels/optimizer.h"
#include "retape/kernels/reduction.h"

namespace retape::compiler {
namespace {

/// A graph and the copies before and after it are three launches.
constexpr size_t fewest_graph_steps = 4;

/// A card copies about this much in less time than a launch takes.
constexpr int64_t staged_bytes_a_step = int64_t{1} << 20;
constexpr int64_t max_staged_bytes = int64_t{64} << 20;

const char* graph_obstacle(const Program& program, Device card) {
  for (const Step& step : program.steps) {
    if (step.opaque) return "calls a custom op that works on raw memory";
    if (step.device != card) return "works on more than one device";
    if (step.kernel && !step.kernel->table) return "copies between devices";
    // In a graph these could throw only later, after the next steps had used their results.
    if (step.calls(kernels::check) || (step.kernel && step.kernel->effect == Effect::may_fail)) {
      return "waits for the card to check values";
    }
    for (const Operand& operand : step.operands) {
      const Buffer& buffer = program.buffer_of(operand);
      if (buffer.device != card && !buffer.is_constant()) return "reads a tensor on the host";
    }
  }
  return program.steps.size() < fewest_graph_steps ? "has too few kernels to gain" : nullptr;
}

bool is_reduction_step(const Step& step) {
  return step.calls(kernels::reduce) || step.calls(kernels::mean) || step.calls(kernels::power_sum);
}

/// Whether it is one of the common kernels whose results are known not to depend on alignment.
bool ignores_alignment(const Step& step) {
  return step.fusion || is_reduction_step(step) || step.calls(kernels::map) ||
         step.calls(kernels::copy) || step.calls(kernels::add_offsets) ||
         step.calls(kernels::take) || step.calls(kernels::put) ||
         step.calls(kernels::cross_entropy) || step.calls(kernels::cross_entropy_backward) ||
         step.calls(kernels::optimizer_step);
}

struct ByteRange {
  int64_t begin;
  int64_t end;
};

ByteRange range_touched(const Program& program, const Step& step, int position) {
  const Operand& operand = step.operands[position];
  ByteRange range{operand.offset, operand.offset + element_size(program.layout_of(operand).dtype)};
  const auto walk = [&](const Layout& layout) {
    for (int64_t d = 0; d < layout.shape.size(); ++d) {
      const int64_t reach = std::max<int64_t>(layout.shape[d] - 1, 0) * layout.strides[d];
      (reach < 0 ? range.begin : range.end) += reach;
    }
  };
  walk(program.layout_of(operand));
  // A reduction lists its input twice, with the dims that are kept and then with the others.
  if (is_reduction_step(step) && position == 1) walk(program.layout_of(step.operands[2]));
  // Just before the offsets of an index lies the flag for a bad one.
  if (position == 2 && (step.calls(kernels::take) || step.calls(kernels::put))) {
    range.begin -= element_size(int64);
  }
  return range;
}

std::vector<GraphPlan::Port> ports_of(const Program& program) {
  using Port = GraphPlan::Port;
  std::vector<Port> ports;
  std::vector<int> port_of(program.buffers.size(), -1);
  std::vector<int64_t> largest_write;
  for (const Step& step : program.steps) {
    for (int k = 0; k < step.operands.size(); ++k) {
      const Operand& operand = step.operands[k];
      const Buffer& buffer = program.buffer_of(operand);
      if (buffer.port < 0) continue;
      const bool is_input = buffer.role == Buffer::Role::input;
      const auto [begin, end] =
          is_input ? range_touched(program, step, k) : ByteRange{0, buffer.bytes};
      int& index = port_of[operand.buffer];
      if (index < 0) {
        index = static_cast<int>(ports.size());
        ports.push_back({buffer.port, begin, end, is_input});
        largest_write.push_back(0);
      }
      Port& port = ports[index];
      port.begin = std::min(port.begin, begin);
      port.end = std::max(port.end, end);
      const Layout& layout = program.layout_of(operand);
      port.kept_bits |=
          (ignores_alignment(step) ? element_size(layout.dtype) : GraphPlan::alignment) - 1;
      // How far indices reach into an input is not known here.
      const bool is_indexed =
          k == 0 ? step.calls(kernels::put) : k == 1 && step.calls(kernels::take);
      if (is_input && (is_indexed || layout.numel() == 0)) port.can_be_staged = false;
      if (!operand.writes()) continue;
      port.is_written = true;
      largest_write[index] =
          std::max(largest_write[index], layout.numel() * element_size(layout.dtype));
    }
  }
  // A copy back would also write the gaps between elements, which another stream may be using.
  for (size_t i = 0; i < ports.size(); ++i) {
    Port& port = ports[i];
    if (port.is_input && port.is_written && largest_write[i] != port.bytes()) {
      port.can_be_staged = false;
    }
  }
  return ports;
}

}  // namespace

GraphPlan plan_graph(const Program& program) {
  const auto first = std::ranges::find(program.steps, DeviceType::cuda,
                                       [](const Step& step) { return step.device.type(); });
  if (first == program.steps.end()) return {};
  const Device card = first->device;
  if (const char* obstacle = graph_obstacle(program, card)) return {obstacle, card};
  return {nullptr, card, ports_of(program),
          std::min(std::ssize(program.steps) * staged_bytes_a_step, max_staged_bytes)};
}

}  // namespace retape::compiler
