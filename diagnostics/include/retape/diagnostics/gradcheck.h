#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>
#include <vector>

#include "retape/autograd/listed.h"
#include "retape/core/api.h"
#include "retape/core/function_ref.h"
#include "retape/core/tensor_list.h"
#include "retape/diagnostics/gradcheck_report.h"

namespace retape {

/// A derivative passes if |analytical - numerical| <= atol + rtol * |numerical|.
struct GradcheckOptions {
  double eps = 1e-6;  ///< the step of the central differences
  double atol = 1e-5;
  double rtol = 1e-3;
};

namespace detail {

using CheckedFunction = FunctionRef<std::vector<Tensor>(const std::vector<Tensor>&)>;

RETAPE_API GradcheckReport check_first_order(CheckedFunction function,
                                             const std::vector<Tensor>& inputs,
                                             const GradcheckOptions& options);
RETAPE_API GradcheckReport check_second_order(CheckedFunction function,
                                              const std::vector<Tensor>& inputs,
                                              const GradcheckOptions& options);

}  // namespace detail

/// Compares backward with finite differences, for every element of every floating-point or complex
/// output by every element of every input that requires grad. Throws ValueError if none does.
///
///     CHECK(rt::gradcheck([](const Tensor& a, const Tensor& b) { return a * b.sin(); }, {x, y}));
///
/// `function` takes its tensors one by one or as a `const std::vector<Tensor>&`, and returns one
/// or several. It is given copies in float64 or complex128 that keep the inputs' strides.
template <class F>
GradcheckReport gradcheck(F&& function, const std::vector<Tensor>& inputs,
                          const GradcheckOptions& options = {}) {
  return detail::check_first_order(detail::on_lists("gradcheck", function), inputs, options);
}

template <class F>
GradcheckReport gradcheck(F&& function, const Tensor& input, const GradcheckOptions& options = {}) {
  return detail::check_first_order(detail::on_lists("gradcheck", function), {input}, options);
}

/// gradcheck of the function's backward, by its inputs and by the gradients that it is fed.
template <class F>
GradcheckReport gradgradcheck(F&& function, const std::vector<Tensor>& inputs,
                              const GradcheckOptions& options = {}) {
  return detail::check_second_order(detail::on_lists("gradcheck", function), inputs, options);
}

template <class F>
GradcheckReport gradgradcheck(F&& function, const Tensor& input,
                              const GradcheckOptions& options = {}) {
  return detail::check_second_order(detail::on_lists("gradcheck", function), {input}, options);
}

}  // namespace retape
