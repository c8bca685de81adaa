#pragma once

#include <string>
#include <vector>

#include "gradcheck/reals.h"
#include "retape/core/function_ref.h"

namespace retape::detail {

inline bool wants_grad(const Tensor& tensor) { return tensor.defined() && tensor.requires_grad(); }

Tensors requiring_grad(const Tensors& tensors);

/// Whether this very handle is in the list.
bool holds(const Tensors& tensors, const Tensor& tensor);

/// A new leaf with the values and strides of `input`, in `dtype`, that requires grad if it does.
Tensor leaf_copy(const Tensor& input, DType dtype);
Tensors leaf_copies(const Tensors& inputs);

/// Leaf copies in which floating-point and complex dtypes are at least as precise as the real dtype
/// `least`.
Tensors widened_to(DType least, const Tensors& inputs);

/// Whether `work` ends without an error, other than running out of memory.
bool completes(FunctionRef<void()> work);

/// A function and the point where it is checked.
struct TestCase {
  /// Calls the function on the random numbers that it had the first time, and leaves the default
  /// generator as it was.
  Tensors call(const Tensors& arguments, bool* drew = nullptr) const;

  GradcheckElement whole_input(size_t input) const;
  GradcheckElement input_element(size_t input, int64_t real) const;
  GradcheckElement output_element(const Tensors& outputs, int64_t real) const;

  Callback<Tensors(const Tensors&)> function;
  Tensors point;

  /// For a function that reads tensors other than its arguments, such as a module's parameters. It
  /// redirects those tensors to the given arguments again, because a checkpointed part of the
  /// function runs once more in backward.
  Callback<void(const Tensors&)> before_backward = {};

  std::vector<std::string> names = {};  ///< of the inputs that are parameters
  GeneratorState random_state = default_generator().get_state();

  /// If this is a function's backward: how many inputs come before the outputs' gradients.
  int64_t forward_inputs = -1;
};

/// With undefined tensors in the places of some outputs.
TestCase without_outputs(TestCase test_case, const std::vector<bool>& dropped);

/// The test case's backward as a function of its inputs and of random gradients for its outputs.
TestCase backward_of(const TestCase& test_case);

}  // namespace retape::detail
