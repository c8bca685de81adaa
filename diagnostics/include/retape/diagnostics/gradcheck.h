#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>
#include <vector>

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

inline std::vector<Tensor> listed(const Tensor& result) { return {result}; }
inline std::vector<Tensor> listed(std::vector<Tensor> results) { return results; }
inline std::vector<Tensor> listed(const TensorList& results) {
  return {results.begin(), results.end()};
}
inline std::vector<Tensor> listed(const ValuesAndIndices& results) {
  return {results.values, results.indices};
}

inline constexpr size_t most_separate_inputs = 16;

// Tries one tensor, then two and so on, and the whole list last: asking a generic lambda about a
// list would compile its body for one.
template <class F, size_t... I>
std::vector<Tensor> call_listed(F& function, const std::vector<Tensor>& inputs,
                                std::index_sequence<I...> /*positions*/) {
  if constexpr (std::is_invocable_v<F&, decltype(inputs[I])...>) {
    RETAPE_CHECK(inputs.size() == sizeof...(I), ValueError,
                 "gradcheck: the function takes {} tensors, but there are {} inputs", sizeof...(I),
                 inputs.size());
    return listed(function(inputs[I]...));
  } else if constexpr (sizeof...(I) < most_separate_inputs) {
    return call_listed(function, inputs, std::index_sequence<I..., sizeof...(I)>());
  } else {
    return listed(function(inputs));
  }
}

template <class F>
auto on_lists(F& function) {
  return [&function](const std::vector<Tensor>& inputs) {
    return call_listed(function, inputs, std::index_sequence<0>());
  };
}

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
  return detail::check_first_order(detail::on_lists(function), inputs, options);
}

template <class F>
GradcheckReport gradcheck(F&& function, const Tensor& input, const GradcheckOptions& options = {}) {
  return detail::check_first_order(detail::on_lists(function), {input}, options);
}

/// gradcheck of the function's backward, by its inputs and by the gradients that it is fed.
template <class F>
GradcheckReport gradgradcheck(F&& function, const std::vector<Tensor>& inputs,
                              const GradcheckOptions& options = {}) {
  return detail::check_second_order(detail::on_lists(function), inputs, options);
}

template <class F>
GradcheckReport gradgradcheck(F&& function, const Tensor& input,
                              const GradcheckOptions& options = {}) {
  return detail::check_second_order(detail::on_lists(function), {input}, options);
}

}  // namespace retape
