// A product begins by copying `b` into panels. With a small batch that takes as long as
// multiplying, and an unrolled loop would repeat it at each turn.

#include <algorithm>
#include <map>
#include <tuple>

#include "passes/passes.h"
#include "passes/product_steps.h"

namespace retape::compiler {
namespace {

/// The packed copies are memory that an eager call does without, so only this much is live at once.
constexpr int64_t most_packed_bytes = int64_t{4} << 20;

/// The products that read one `b` while it does not change.
struct SharedWeight {
  kernels::FusedWithBlock packing;
  int first;
  int last;
  int buffer = -1;  ///< that holds it packed
};

/// Returns, for each step, its place in `weights` or -1.
std::vector<int> find_weights(const Program& program, std::vector<SharedWeight>& weights) {
  std::vector<int> weight_of(program.steps.size(), -1);
  std::vector<int> last_writes(program.buffers.size(), -1);
  int last_opaque = -1;
  std::map<std::tuple<int, int, int64_t>, int> latest;
  for (int position = 0; position < std::ssize(program.steps); ++position) {
    const Step& step = program.steps[position];
    const auto product = product_of(program, step);
    auto packing = product ? fuser_of(step.device)->packing(*product) : kernels::FusedWithBlock();
    if (packing.work) {
      const Operand& b = step.operands[2];
      int& number = latest.try_emplace({b.buffer, b.layout, b.offset}, -1).first->second;
      if (number < 0 || weights[number].first <= std::max(last_writes[b.buffer], last_opaque)) {
        number = static_cast<int>(weights.size());
        weights.push_back({std::move(packing), position, position});
      }
      weights[number].last = position;
      weight_of[position] = number;
    }
    if (step.opaque) last_opaque = position;
    for (const Operand& operand : step.operands) {
      if (operand.writes()) last_writes[operand.buffer] = position;
    }
  }
  return weight_of;
}

}  // namespace

void pack_shared_weights(Program& program) {
  std::vector<SharedWeight> weights;
  const std::vector<int> weight_of = find_weights(program, weights);
  const auto is_shared = [](const SharedWeight& weight) { return weight.last > weight.first; };
  if (std::ranges::none_of(weights, is_shared)) return;

  std::vector<Step> steps;
  steps.reserve(program.steps.size() + weights.size());
  int64_t room = most_packed_bytes;
  for (int position = 0; position < std::ssize(program.steps); ++position) {
    Step& step = program.steps[position];
    if (weight_of[position] >= 0) {
      SharedWeight& weight = weights[weight_of[position]];
      Operand& b = step.operands[2];
      if (position == weight.first && is_shared(weight) && weight.packing.bytes <= room) {
        Step& packing = steps.emplace_back(Step{.device = step.device, .origin = step.origin});
        fuse_into(program, packing, weight.packing, "pack", {b});
        weight.buffer = packing.operands.back().buffer;
        room -= weight.packing.bytes;
      }
      if (weight.buffer >= 0) {
        b = {weight.buffer, b.layout, 0, Access::read};
        if (position == weight.last) room += weight.packing.bytes;
      }
    }
    steps.push_back(std::move(step));
  }
  program.steps = std::move(steps);
}

}  // namespace retape::compiler
