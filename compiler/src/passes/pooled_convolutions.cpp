// A convolution's output is often the largest tensor of a net. If it only goes into a pooling, a
// backend can pool each image as soon as it is there, and likewise in the backward.

#include <algorithm>

#include "passes/passes.h"
#include "passes/product_steps.h"
#include "program/arguments.h"
#include "retape/kernels/pooled_convolution.h"

namespace retape::compiler {
namespace {

/// Reads a step's arguments, with tensors that have no elements.
template <class... Arguments>
void read_arguments(const Program& program, const Step& step, Arguments&... arguments) {
  std::vector<Ref<Storage>> storages;
  for (const Operand& operand : step.operands) storages.push_back(stand_in_for(program, operand));
  Decoder decoder(program, step, storages.data());
  (code(decoder, arguments), ...);
}

class PooledConvolutions {
 public:
  explicit PooledConvolutions(Program& program) : program_(program), usage_(usage_of(program)) {}

  void visit(int position) {
    const std::span<Step> rest = std::span(program_.steps).subspan(position);
    if (rest.size() < 2) return;
    if (rest[0].calls(kernels::convolution)) {
      const size_t count = rest[1].calls(kernels::map) ? 3 : 2;
      if (count <= rest.size()) fuse_forward(rest.first(count), position);
    } else if (rest[0].calls(kernels::max_pool2d_backward) &&
               rest[1].calls(kernels::convolution_backward)) {
      fuse_backward(rest.first(2), position);
    }
  }

 private:
  /// Whether `read` starts where `written` does, in a temporary that ends with step `last`.
  bool hands_over(const Operand& written, const Operand& read, int last) const {
    return written.buffer == read.buffer && written.offset == read.offset &&
           program_.buffer_of(written).is_temporary() && usage_[written.buffer].last <= last;
  }

  void fuse_forward(std::span<Step> steps, int position) {
    const int last = position + static_cast<int>(steps.size()) - 1;
    const Step& pooling = steps.back();
    if (!pooling.calls(kernels::max_pool2d)) return;
    const Operand& output = steps[0].operands.back();
    const Operand* pooled_from = &output;
    kernels::PooledConvolution work{};
    if (steps.size() == 3) {
      const Step& map = steps[1];
      const Layout& whole = program_.layout_of(output);
      const Layout run{whole.dtype, {whole.numel()}, {element_size(whole.dtype)}};
      const auto is_run = [&](const Operand& each) { return program_.layout_of(each) == run; };
      if (map.operands.size() != 2 || map.dtype() != whole.dtype ||
          !std::ranges::all_of(map.operands, is_run) ||
          !hands_over(output, map.operands[1], last)) {
        return;
      }
      work.activation = map.part();
      pooled_from = map.operands.begin();
    }
    if (!hands_over(*pooled_from, pooling.operands[2], last) ||
        pooling.operands[2].layout != output.layout) {
      return;
    }
    Tensor between;
    read_arguments(program_, steps[0], work.geometry, work.tensors);
    read_arguments(program_, pooling, work.pooled, work.positions, between, work.rows,
                   work.columns);
    fuse(steps, work, {pooling.operands[0], pooling.operands[1]}, steps[0], output);
  }

  void fuse_backward(std::span<Step> steps, int position) {
    const Step& pooling = steps[0];
    const auto& operands = steps[1].operands;
    const Operand* grad = std::ranges::find(operands, Access::read, &Operand::access);
    if (!hands_over(pooling.operands[0], *grad, position + 1) ||
        pooling.operands[0].layout != grad->layout) {
      return;
    }
    kernels::PooledConvolution work{};
    work.is_backward = true;
    Tensor between;
    read_arguments(program_, pooling, between, work.pooled, work.positions, work.rows,
                   work.columns);
    read_arguments(program_, steps[1], work.geometry, work.tensors, work.input, work.weight);
    fuse(steps, work, {pooling.operands[1], pooling.operands[2]}, steps[1], *grad);
  }

  /// `between` is the convolution's operand that goes away.
  void fuse(std::span<Step> steps, const kernels::PooledConvolution& work,
            detail::SmallVector<Operand, 3> operands, const Step& convolution,
            const Operand& between) {
    for (const Operand& operand : convolution.operands) {
      if (&operand != &between) operands.push_back(operand);
    }
    const auto is_shared = [&](const Operand& operand) {
      return operand.buffer == between.buffer ||
             (operand.writes() &&
              std::ranges::count(operands, operand.buffer, &Operand::buffer) > 1);
    };
    kernels::Fuser* fuser = fuser_of(convolution.device);
    if (!fuser || std::ranges::any_of(operands, is_shared)) return;
    Ref<kernels::Fused> fused = fuser->pooled_convolution(work);
    if (!fused) return;
    fuse_into(program_, steps[0], {std::move(fused)},
              work.is_backward ? "pooled_convolution_backward" : "pooled_convolution",
              std::move(operands));
    std::ranges::fill(steps.subspan(1), Step());
  }

  Program& program_;
  std::vector<Usage> usage_;
};

}  // namespace

void fuse_pooled_convolutions(Program& program) {
  const auto pools = [](const Step& step) {
    return step.calls(kernels::max_pool2d) || step.calls(kernels::max_pool2d_backward);
  };
  if (std::ranges::none_of(program.steps, pools)) return;
  PooledConvolutions convolutions(program);
  for (int i = 0; i < std::ssize(program.steps); ++i) convolutions.visit(i);
  drop_emptied_steps(program);
}

}  // namespace retape::compiler
