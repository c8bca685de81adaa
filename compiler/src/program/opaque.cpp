#include "program/opaque.h"

#include <algorithm>

#include "retape/autograd/grad_mode.h"
#include "retape/autograd/history.h"
#include "retape/kernels/direct.h"
#include "retape/ops/interceptor.h"

namespace retape::compiler {
namespace {

class OpaqueStep final : public BoundStep {
 public:
  OpaqueStep(const Program& program, const Step& step)
      : program_(program), step_(step), call_(*step.opaque) {}

  bool run(const StepContext& context) override {
    int64_t next = 0;
    const auto operand = [&] {
      const Operand& place = step_.operands[next];
      const Ref<Storage> storage = stand_in_for(program_, place);
      storage->point_to(context.addresses[next++]);
      return tensor_over(storage, program_.layout_of(place));
    };
    std::vector<Tensor> inputs;
    for (const auto [is_present, requires_grad] : call_.inputs) {
      inputs.push_back(is_present ? operand() : Tensor());
      if (requires_grad) inputs.back().requires_grad_();
    }
    std::vector<TensorList>& kept = *context.opaque_results;
    const TensorList results = call_.is_backward ? backward(kept[call_.forward], inputs)
                                                 : kept.emplace_back(forward(inputs));
    RETAPE_CHECK(results.size() == std::ssize(call_.results), ValueError,
                 "compile: {} gave {} results, but {} when it was recorded", call_.name(),
                 results.size(), call_.results.size());
    for (int64_t k = 0; k < results.size(); ++k) {
      if (!call_.results[k].is_present) continue;
      const bool is_written = step_.operands[next].writes();
      put(operand(), results[k], is_written);
    }
    return true;
  }

 private:
  TensorList forward(const std::vector<Tensor>& inputs) const {
    const GradMode mode(call_.records);
    InputList list;
    list.add_all(inputs);
    return OpCall{*call_.op, call_.attributes.get(), list, call_.in_place}.run(list);
  }

  TensorList backward(const TensorList& outputs, std::vector<Tensor>& grads) const {
    const NoGrad off;
    detail::SmallVector<bool, 8> wanted;
    for (const OpaqueCall::Slot result : call_.results) wanted.push_back(result.requires_grad);
    const Tensor& output = *std::ranges::find_if(outputs, &Tensor::requires_grad);
    return detail::edge_of(output).node->backward(grads, wanted, [] { return Tensor(); });
  }

  void put(const Tensor& place, const Tensor& result, bool is_written) const {
    const bool is_there = result.defined() && result.impl().data() == place.impl().data();
    RETAPE_CHECK(result.defined() && result.shape() == place.shape() &&
                     result.dtype() == place.dtype() && result.device() == place.device() &&
                     (is_written || is_there),
                 ValueError,
                 "compile: a result of {} has another shape, dtype or place than when it was "
                 "recorded; call that op outside the compiled function",
                 call_.name());
    if (!is_there && place.numel() > 0) kernels::direct::copy(place, result);
  }

  const Program& program_;
  const Step& step_;
  const OpaqueCall& call_;
};

}  // namespace

void OpaqueCall::keep(const void* op_struct) {
  std::unique_ptr<std::byte[]> block(new std::byte[std::max<size_t>(op->size, 1)]);
  op->copy(op_struct, block.get());
  attributes = {block.release(), [info = op](void* kept) {
                  if (info->size > 0) info->destroy(kept);
                  delete[] static_cast<std::byte*>(kept);
                }};
}

std::string OpaqueCall::name() const {
  return fmt::format("{}{}", op->name, is_backward ? ".backward" : "");
}

bool OpaqueCall::is_like(const OpaqueCall& other) const {
  return op == other.op && forward == other.forward && is_backward == other.is_backward &&
         in_place == other.in_place && records == other.records && inputs == other.inputs &&
         results == other.results;
}

std::unique_ptr<BoundStep> bind_opaque(const Program& program, const Step& step) {
  return std::make_unique<OpaqueStep>(program, step);
}

}  // namespace retape::compiler
