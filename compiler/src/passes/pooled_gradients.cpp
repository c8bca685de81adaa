// A max pooling's gradient is zero except at the maxima, where its input equals its result. So a
// relu before it can mask the gradient of the result, which is smaller, and gives the same bits.
// The backward then has no use for the pooling's input either.

#include <algorithm>

#include "passes/passes.h"
#include "retape/kernels/network.h"
#include "retape/pointwise/all.h"

namespace retape::compiler {
namespace {

/// Whether an operand of `map` walks in memory order through a tensor that has no gaps.
bool walks_through(const Program& program, const Operand& walk, const Operand& tensor) {
  const Layout& run = program.layout_of(walk);
  const Layout& whole = program.layout_of(tensor);
  return walk.buffer == tensor.buffer && walk.offset == tensor.offset && run.dtype == whole.dtype &&
         run.shape.size() == 1 && run.numel() == whole.numel() &&
         run.strides[0] == element_size(run.dtype);
}

class PooledGradients {
 public:
  explicit PooledGradients(Program& program)
      : program_(program), usage_(usage_of(program)), last_writes_(program.buffers.size(), -1) {}

  void visit(int position) {
    const Step& step = program_.steps[position];
    const bool exchanges = step.calls(kernels::max_pool2d_backward) && can_exchange(position);
    for (const Operand& operand : step.operands) {
      if (operand.writes()) last_writes_[operand.buffer] = position;
    }
    if (exchanges) exchange(position);
  }

 private:
  /// The step that wrote the positions which a backward reads.
  int pooling_for(const Step& backward) const { return last_writes_[backward.operands[2].buffer]; }

  bool can_exchange(int position) const {
    const Step& backward = program_.steps[position];
    const int earlier = pooling_for(backward);
    if (earlier < 0 || position + 1 == std::ssize(program_.steps)) return false;
    const Step& pooling = program_.steps[earlier];
    const Step& mask = program_.steps[position + 1];
    if (!pooling.calls(kernels::max_pool2d) || !mask.calls(kernels::map) ||
        mask.part().function != pointwise::All::index_of<pointwise::Relu>() ||
        mask.part().part != 1) {
      return false;
    }
    const Operand& result = pooling.operands[0];
    const Operand& input = pooling.operands[2];
    const Operand& input_grad = backward.operands[0];
    const Operand& positions = backward.operands[2];
    const bool is_lost = walks_through(program_, mask.operands[0], input_grad) ||
                         (program_.buffer_of(input_grad).is_temporary() &&
                          usage_[input_grad.buffer].last == position + 1);
    return positions.offset == pooling.operands[1].offset &&
           positions.layout == pooling.operands[1].layout &&
           last_writes_[result.buffer] == earlier && last_writes_[input.buffer] < earlier &&
           input_grad.layout == input.layout && backward.operands[1].layout == result.layout &&
           walks_through(program_, mask.operands[1], input_grad) &&
           walks_through(program_, mask.operands[2], input) &&
           mask.operands[0].layout == mask.operands[1].layout && is_lost;
  }

  void exchange(int position) {
    Step& backward = program_.steps[position];
    Step& mask = program_.steps[position + 1];
    const Operand result = program_.steps[pooling_for(backward)].operands[0];
    const DType dtype = program_.layout_of(result).dtype;
    const int64_t numel = program_.layout_of(result).numel();
    const int run = program_.layouts.add({dtype, {numel}, {element_size(dtype)}});
    const int masked =
        program_.add({Buffer::Role::temporary, backward.device, numel * element_size(dtype)});
    last_writes_.push_back(position);

    const Operand grad = backward.operands[1];
    backward.operands[0].buffer = mask.operands[0].buffer;
    backward.operands[0].offset = mask.operands[0].offset;
    backward.operands[1] = {masked, grad.layout, 0, Access::read};
    mask.operands = {{masked, run, 0, Access::write},
                     {grad.buffer, run, grad.offset, Access::read},
                     {result.buffer, run, result.offset, Access::read}};
    std::swap(backward.origin, mask.origin);
    std::swap(backward, mask);
  }

  Program& program_;
  std::vector<Usage> usage_;
  std::vector<int> last_writes_;
};

}  // namespace

void mask_pooled_gradients(Program& program) {
  const auto is_backward = [](const Step& step) {
    return step.calls(kernels::max_pool2d_backward);
  };
  if (std::ranges::none_of(program.steps, is_backward)) return;
  PooledGradients gradients(program);
  for (int i = 0; i < std::ssize(program.steps); ++i) gradients.visit(i);
}

}  // namespace retape::compiler
