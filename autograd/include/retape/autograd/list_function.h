#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>
#include <vector>

#include "retape/core/function_ref.h"
#include "retape/core/tensor_list.h"

// A user's function takes its tensors one by one or as a `const std::vector<Tensor>&`, and returns
// one or several. This gives it the one form that the library calls.

namespace retape::detail {

using Tensors = std::vector<Tensor>;
using ListFunction = FunctionRef<Tensors(const Tensors&)>;

inline Tensors as_tensors(const Tensor& result) { return {result}; }
inline Tensors as_tensors(Tensors results) { return results; }
inline Tensors as_tensors(const TensorList& results) { return {results.begin(), results.end()}; }
inline Tensors as_tensors(const ValuesAndIndices& results) {
  return {results.values, results.indices};
}

inline constexpr size_t max_separate_inputs = 16;

// Tries one tensor, then two and so on, and the whole list last: asking a generic lambda about a
// list would compile its body for one.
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
