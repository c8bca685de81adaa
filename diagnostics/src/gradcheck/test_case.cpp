#include "gradcheck/test_case.h"

#include <algorithm>

#include "gradcheck/precision.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"

namespace retape::detail {
namespace {

using Role = GradcheckElement::Role;

/// Sets the default generator for a scope. One that nothing draws from is never written, which
/// leaves other threads' draws alone.
class RandomStateGuard {
 public:
  explicit RandomStateGuard(const GeneratorState& state) { set(state); }
  RandomStateGuard(const RandomStateGuard&) = delete;
  RandomStateGuard& operator=(const RandomStateGuard&) = delete;
  ~RandomStateGuard() { set(before_); }

 private:
  static void set(const GeneratorState& state) {
    if (default_generator().get_state() != state) default_generator().set_state(state);
  }

  GeneratorState before_ = default_generator().get_state();
};

/// The gradient of each input, given one for each output that requires grad.
Tensors input_grads(const Tensors& outputs, const Tensors& inputs, const Tensors& output_grads) {
  Tensors roots;
  autograd::GradOptions options{.create_graph = true, .allow_unused = true};
  for (size_t k = 0; k < std::min(outputs.size(), output_grads.size()); ++k) {
    if (!output_grads[k].defined() || !wants_grad(outputs[k])) continue;
    roots.push_back(outputs[k]);
    options.grad_outputs.push_back(output_grads[k]);
  }
  const Tensors found = autograd::grad(roots, requiring_grad(inputs), options);

  Tensors grads(inputs.size());
  auto next = found.begin();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!wants_grad(inputs[i])) continue;
    grads[i] = next->defined() ? *next : zeros_like(inputs[i]);
    ++next;
  }
  return grads;
}

}  // namespace

Tensors requiring_grad(const Tensors& tensors) {
  Tensors chosen;
  std::ranges::copy_if(tensors, std::back_inserter(chosen), wants_grad);
  return chosen;
}

bool holds(const Tensors& tensors, const Tensor& tensor) {
  return std::ranges::any_of(tensors, [&](const Tensor& held) { return held.is_same(tensor); });
}

Tensor leaf_copy(const Tensor& input, DType dtype) {
  if (input.impl().is_number) return input;
  if (input.dtype() == dtype && input.stride() == contiguous_strides(input.shape())) {
    return input.detach().clone(MemoryFormat::contiguous).requires_grad_(input.requires_grad());
  }
  // An input that overlaps itself is made contiguous, because elements that share memory cannot be
  // perturbed one at a time.
  const Strides strides = may_overlap_itself(input.shape(), input.stride())
                              ? contiguous_strides(input.shape())
                              : input.stride();
  const Tensor cells = zeros(extent(input.shape(), strides), {dtype, input.device()});
  return alias(cells, input.shape(), strides, 0)
      .copy_(input.detach())
      .requires_grad_(input.requires_grad());
}

Tensors leaf_copies(const Tensors& inputs) { return widened_to(bfloat16, inputs); }

Tensors widened_to(DType least, const Tensors& inputs) {
  Tensors copies(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined()) continue;
    DType dtype = inputs[i].dtype();
    if (is_inexact(dtype) && coarser(least, dtype) != least) {
      dtype = is_complex(dtype) ? complex128 : least;
    }
    copies[i] = leaf_copy(inputs[i], dtype);
  }
  return copies;
}

bool completes(FunctionRef<void()> work) {
  try {
    work();
    return true;
  } catch (const OutOfMemory&) {
    throw;
  } catch (const std::exception&) {
    return false;
  }
}

Tensors TestCase::call(const Tensors& arguments, bool* drew) const {
  const RandomStateGuard guard(random_state);
  Tensors outputs = function(arguments);
  if (drew) *drew = default_generator().get_state() != random_state;
  return outputs;
}

GradcheckElement TestCase::input_element(size_t input, int64_t real) const {
  GradcheckElement element = locate_real(point[input], real);
  element.tensor = static_cast<int64_t>(input);
  if (input < names.size()) element.name = names[input];
  if (forward_inputs >= 0 && element.tensor >= forward_inputs) {
    element.role = Role::output_grad;
    element.tensor -= forward_inputs;
  }
  return element;
}

GradcheckElement TestCase::whole_input(size_t input) const {
  GradcheckElement whole = input_element(input, 0);
  whole.index = {};
  whole.part = GradcheckElement::Part::whole;
  return whole;
}

GradcheckElement TestCase::output_element(const Tensors& outputs, int64_t real) const {
  size_t k = 0;
  for (; real >= real_count(outputs[k]); ++k) real -= real_count(outputs[k]);
  GradcheckElement element = locate_real(outputs[k], real);
  element.tensor = static_cast<int64_t>(k);
  element.role = forward_inputs >= 0 ? Role::input_grad : Role::output;
  if (forward_inputs >= 0 && k < names.size()) element.name = names[k];
  return element;
}

TestCase without_outputs(TestCase test_case, const std::vector<bool>& dropped) {
  test_case.function = [dropped, function = test_case.function](const Tensors& inputs) {
    Tensors outputs = function(inputs);
    for (size_t k = 0; k < std::min(outputs.size(), dropped.size()); ++k) {
      if (dropped[k]) outputs[k] = Tensor();
    }
    return outputs;
  };
  return test_case;
}

TestCase backward_of(const TestCase& test_case) {
  TestCase backward = test_case;
  backward.forward_inputs = std::ssize(test_case.point);
  const Tensors outputs = test_case.call(leaf_copies(test_case.point));
  Generator generator;
  for (const Tensor& output : outputs) {
    backward.point.push_back(
        wants_grad(output)
            ? from_reals(random_weights(real_count(output), generator), output).requires_grad_()
            : Tensor());
  }
  // A function without real or complex outputs has no backward to compare.
  const bool has_backward = std::ranges::any_of(outputs, has_derivatives);
  backward.function = [=, function = test_case.function,
                       count = backward.forward_inputs](const Tensors& all) {
    const Tensors inputs(all.begin(), all.begin() + count);
    const Tensors output_grads(all.begin() + count, all.end());
    return has_backward ? input_grads(function(inputs), inputs, output_grads) : Tensors();
  };
  return backward;
}

}  // namespace retape::detail
