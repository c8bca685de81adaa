#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>
#include <vector>

#include "retape/core/function_ref.h"
#include "retape/core/tensor_list.h"

// A user's function may take its tensors one by one or as a `const std::vector<Tensor>&`, and may
// return one tensor or several. These helpers adapt any such function to a single signature, from a
// list of tensors to a list of tensors.

namespace retape::detail {

using Tensors = std::vector<Tensor>;
using ListFunction = FunctionRef<Tensors(const Tensors&)>;

inline Tensors as_tensors(const Tensor& result) { return {result}; }
inline Tensors as_tensors(Tensors results) { return results; }
inline Tensors as_tensors(const TensorList& results) { return {results.begin(), results.end()}; }
inline Tensors as_tensors(const ValuesAndIndices& results) {
  return {results.values, results.indices};
}

/// Whether a callable has captured nothing that could change between its calls.
template <class F>
inline constexpr bool is_stateless =
    std::is_empty_v<F> || std::is_function_v<std::remove_pointer_t<F>>;

inline constexpr size_t max_separate_inputs = 16;

// Finds the function's arity by trying one tensor, then two and so on. The whole list is tried
// last, because testing a generic lambda with a list would compile its body for a list, and fail.
template <size_t... I, class F, class... Leading>
Tensors call_with_list(std::index_sequence<I...> /*positions*/, const char* caller, F& function,
                       const Tensors& inputs, Leading&... leading) {
  if constexpr (std::is_invocable_v<F&, Leading&..., decltype(inputs[I])...>) {
    RETAPE_CHECK(inputs.size() == sizeof...(I), ValueError,
                 "{}: the function takes {} tensors, but there are {} inputs", caller, sizeof...(I),
                 inputs.size());
    return as_tensors(function(leading..., inputs[I]...));
  } else if constexpr (sizeof...(I) < max_separate_inputs) {
    return call_with_list(std::index_sequence<I..., sizeof...(I)>(), caller, function, inputs,
                          leading...);
  } else {
    return as_tensors(function(leading..., inputs));
  }
}

/// Borrows `function`. `caller` opens error messages.
template <class F>
auto as_list_function(const char* caller, F& function) {
  return [caller, &function](const Tensors& inputs) {
    return call_with_list(std::index_sequence<0>(), caller, function, inputs);
  };
}

}  // namespace retape::detail
