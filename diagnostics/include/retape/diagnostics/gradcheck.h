#pragma once

#include <optional>
#include <type_traits>
#include <vector>

#include "retape/autograd/list_function.h"
#include "retape/core/api.h"
#include "retape/diagnostics/gradcheck_report.h"
#include "retape/nn/module.h"

namespace retape {

/// A derivative passes if |analytical - numerical| <= atol + rtol * |numerical|. What is given is
/// used as given. What is not does not depend on the units of the inputs or the outputs.
struct GradcheckOptions {
  std::optional<double> eps = {};   ///< the step; by default it is found for each derivative
  std::optional<double> atol = {};  ///< by default the measured error of each difference
  std::optional<double> rtol = {};  ///< by default 1e-3 in float64, and more in other dtypes
  double nondet_tol = 0;            ///< how far two runs may differ, beyond rounding
  bool fast_mode = false;  ///< one random projection for each input, instead of every derivative
  bool check_forward_ad = false;  ///< also compares the tangents of forward mode with the backward
};

namespace detail {

RETAPE_API GradcheckReport check_function(int order, ListFunction function, const Tensors& inputs,
                                          const GradcheckOptions& options);

/// `state` is the parameters and buffers that `function` reads without being given them.
RETAPE_API GradcheckReport check_with_state(int order, ListFunction function, const Tensors& inputs,
                                            const std::vector<NamedTensor>& state,
                                            const GradcheckOptions& options);

RETAPE_API std::vector<NamedTensor> state_of(const nn::Module& module);

/// As as_list_function, except that a CustomOp is given all the inputs at once. It is callable with
/// any number of tensors, so its arity cannot be deduced.
template <class F>
auto checked_function(const char* caller, F& function) {
  if constexpr (requires { function.all(Tensors()); }) {
    return [&function](const Tensors& inputs) { return function.all(inputs); };
  } else {
    return as_list_function(caller, function);
  }
}

template <class T>
concept AnyModule = std::is_base_of_v<nn::Module, std::remove_cvref_t<T>>;

template <class T>
concept NoModule = !AnyModule<T>;

/// One tensor, or several in braces or a vector.
struct CheckedInputs : Tensors {
  CheckedInputs() = default;
  CheckedInputs(const Tensor& only) : Tensors{only} {}
  CheckedInputs(std::initializer_list<Tensor> several) : Tensors(several) {}
  CheckedInputs(const Tensors& several) : Tensors(several) {}
};

/// `input` as a leaf that requires grad, if its dtype allows that.
RETAPE_API Tensor as_checked_input(const Tensor& input);

template <class M, class F>
GradcheckReport check_module(int order, const M& module, F& function, const Tensors& inputs,
                             const GradcheckOptions& options) {
  nn::check_members(module);
  const auto run = [&](const Tensors& given) {
    if constexpr (std::is_invocable_v<F&>) {
      RETAPE_CHECK(given.empty(), ValueError, "gradcheck: the function takes no inputs");
      return as_tensors(function());
    } else {
      return as_list_function("gradcheck", function)(given);
    }
  };
  return check_with_state(order, run, inputs, state_of(module), options);
}

template <class M>
GradcheckReport check_forward(int order, M& module, const Tensor& input,
                              const GradcheckOptions& options) {
  // A module may write to an input that its caller gave as a constant, which a leaf would refuse.
  auto forward = [&](const Tensor& x) {
    return module.forward(input.requires_grad() ? x : x.clone());
  };
  return check_module(order, module, forward, {as_checked_input(input)}, options);
}

}  // namespace detail

/// Compares backward with finite differences, for every floating-point or complex output by every
/// input that requires grad. Throws ValueError if none does.
///
///     CHECK(rt::gradcheck([](const Tensor& a, const Tensor& b) { return a * b.sin(); }, {x, y}));
///
/// `function` takes its tensors one by one or as a `const std::vector<Tensor>&`, and returns one
/// or several. It is given copies, in float64 if it takes that, with the inputs' strides.
template <detail::NoModule F>
GradcheckReport gradcheck(F&& function, const detail::CheckedInputs& inputs,
                          const GradcheckOptions& options = {}) {
  return detail::check_function(1, detail::checked_function("gradcheck", function), inputs,
                                options);
}

/// Also checks the gradients of the parameters of `module`, which `function` uses. The module is
/// left as it was.
template <detail::AnyModule M, class F>
  requires(!std::is_convertible_v<F, detail::CheckedInputs>)
GradcheckReport gradcheck(const M& module, F&& function, const detail::CheckedInputs& inputs = {},
                          const GradcheckOptions& options = {}) {
  return detail::check_module(1, module, function, inputs, options);
}

/// Checks `module.forward(input)` by the parameters, and by a floating-point or complex `input`
/// whether or not it requires grad.
template <detail::AnyModule M>
GradcheckReport gradcheck(M& module, const Tensor& input, const GradcheckOptions& options = {}) {
  return detail::check_forward(1, module, input, options);
}

/// gradcheck of the function's backward, by its inputs and by the gradients that it is fed.
template <detail::NoModule F>
GradcheckReport gradgradcheck(F&& function, const detail::CheckedInputs& inputs,
                              const GradcheckOptions& options = {}) {
  return detail::check_function(2, detail::checked_function("gradgradcheck", function), inputs,
                                options);
}

template <detail::AnyModule M, class F>
  requires(!std::is_convertible_v<F, detail::CheckedInputs>)
GradcheckReport gradgradcheck(const M& module, F&& function,
                              const detail::CheckedInputs& inputs = {},
                              const GradcheckOptions& options = {}) {
  return detail::check_module(2, module, function, inputs, options);
}

template <detail::AnyModule M>
GradcheckReport gradgradcheck(M& module, const Tensor& input,
                              const GradcheckOptions& options = {}) {
  return detail::check_forward(2, module, input, options);
}

}  // namespace retape
