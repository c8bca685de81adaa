#include "gradcheck/recording.h"

#include <algorithm>
#include <map>
#include <memory>
#include <set>

#include "gradcheck/precision.h"
#include "retape/autograd/history.h"
#include "retape/autograd/tape.h"
#include "retape/ops/interceptor.h"
#include "retape/ops/registry.h"

namespace retape::detail {
namespace {

using autograd::Node;

std::shared_ptr<void> copy_of_attributes(const OpCall& call) {
  std::unique_ptr<std::max_align_t[]> block(
      new std::max_align_t[call.op.size / sizeof(std::max_align_t) + 1]);
  call.op.copy(call.attributes, block.get());
  return {block.release(), [destroy = call.op.destroy](std::max_align_t* attributes) {
            destroy(attributes);
            delete[] attributes;
          }};
}

Callback<Tensors(const Tensors&)> function_of(const OpCall& call,
                                              const std::shared_ptr<void>& attributes) {
  return [op = &call.op, attributes, in_place = call.in_place](Tensors inputs) {
    // Clone the inputs that the op may write to, because a leaf that requires grad cannot be
    // changed in place.
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bool may_change = in_place ? i == 0 : op->forward_in_context != nullptr;
      if (may_change && wants_grad(inputs[i])) inputs[i] = inputs[i].clone();
    }
    InputList list;
    list.add_all(inputs);
    Tensors results = as_tensors(OpCall{*op, attributes.get(), list, in_place}.run(list));
    for (Tensor& result : results) {
      if (has_derivatives(result) && !result.requires_grad()) result = Tensor();
    }
    return results;
  };
}

template <class List>
DType coarsest_with_gradient(const List& tensors, DType so_far) {
  for (const Tensor& tensor : tensors) {
    if (wants_grad(tensor)) so_far = coarser(so_far, tensor.dtype());
  }
  return so_far;
}

class Recorder final : public Interceptor {
 public:
  TensorList forward(const OpCall& call) override {
    if (call.op.gives_constants) return call.run(call.inputs);
    const int64_t number = ++counts_[&call.op];
    Tensors inputs;
    for (const Tensor& input : call.inputs) inputs.push_back(input);
    const bool records = is_grad_enabled() && std::ranges::any_of(inputs, wants_grad);
    const bool may_choose = inputs.size() == 1 && has_derivatives(inputs[0]) && !call.in_place;
    const bool built_in = is_built_in(call.op);
    const bool may_capture = !built_in && is_grad_enabled();
    if (!records && !may_choose && !may_capture) return call.run(call.inputs);

    const std::shared_ptr<void> attributes = copy_of_attributes(call);
    TestCase isolated{function_of(call, attributes), leaf_copies(inputs)};
    RecordedCall kept{&call.op, number, built_in, float64, std::move(isolated), attributes, {}};
    TensorList results = call.run(call.inputs);
    const auto* recorded = std::ranges::find_if(results, wants_grad);
    if (recorded == results.end()) {
      if (may_choose && !results.empty() && results.back().dtype() == int64) {
        kept.precision = inputs[0].dtype();
        choices.push_back(std::move(kept));
      } else if (may_capture && std::ranges::any_of(results, has_derivatives)) {
        off_the_tape.push_back(std::move(kept));
      }
      return results;
    }
    std::ranges::remove_copy_if(results, std::back_inserter(constants), wants_grad);
    kept.precision = coarsest_with_gradient(results, coarsest_with_gradient(inputs, float64));
    // After a write through a view, the view's node is not the op's.
    if (!recorded->impl().history.root || call.op.returns_views)
      kept.node = edge_of(*recorded).node;
    calls.push_back(std::move(kept));
    return results;
  }

  std::vector<RecordedCall> calls;
  std::vector<RecordedCall> off_the_tape;
  std::vector<RecordedCall> choices;
  Tensors constants;

 private:
  std::map<const OpInfo*, int64_t> counts_;
};

}  // namespace

GradcheckCulprit RecordedCall::as_culprit() const {
  GradcheckCulprit culprit{.op = op->name, .call = number};
  for (const Tensor& input : isolated.point) {
    if (input.defined()) culprit.input_shapes.push_back(input.shape());
  }
  return culprit;
}

Recording::Recording(const TestCase& test_case) {
  const Tensors arguments = leaf_copies(test_case.point);
  Recorder recorder;
  Tensors outputs;
  {
    const InterceptorScope scope(recorder);
    outputs = test_case.call(arguments, &drew_random_numbers);
  }

  std::set<const Node*> on_tape;
  for (const Ref<Node>& node : nodes_behind(outputs)) {
    on_tape.insert(node.get());
    const Tensor leaf = leaf_of(*node);
    // The function may make leaves for itself, which nothing else holds.
    if (leaf.defined() && holds(arguments, leaf)) {
      reaches_an_input = true;
    } else if (leaf.defined()) {
      other_leaves.push_back(leaf);
    }
  }

  for (const Tensor& output : outputs) is_constant.push_back(holds(recorder.constants, output));
  off_the_tape = std::move(recorder.off_the_tape);
  choices = std::move(recorder.choices);
  precision = coarsest_with_gradient(arguments, float64);
  for (RecordedCall& call : recorder.calls) {
    if (call.node && !on_tape.contains(call.node.get())) continue;
    call.node = {};
    precision = coarser(precision, call.precision);
    calls.push_back(std::move(call));
  }
}

}  // namespace retape::detail
