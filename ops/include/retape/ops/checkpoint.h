#pragma once

#include <type_traits>
#include <utility>
#include <vector>

#include "retape/autograd/list_function.h"
#include "retape/core/api.h"
#include "retape/core/callback.h"

namespace retape {
namespace detail {

/// Calls `first`, and keeps `again` to make in backward what its ops would have saved.
RETAPE_API void run_checkpointed(FunctionRef<void()> first, Callback<void(const Tensors&)> again,
                                 const Tensors& inputs, bool preserve_rng_state = true);

}  // namespace detail

namespace autograd {

/// Returns `function(inputs...)`, but frees what its ops would save and calls it again in backward,
/// with the default generator and autocast as they were. Whatever `function` captures by reference
/// must last until then.
template <class F, class... Inputs>
  requires(std::is_convertible_v<const Inputs&, const Tensor&> && ...)
auto checkpoint(F function, const Inputs&... inputs) {
  std::optional<std::decay_t<decltype(function(inputs...))>> result;
  const auto again = [function](const detail::Tensors& copies) mutable {
    [&]<size_t... I>(std::index_sequence<I...>) {
      static_cast<void>(function(copies[I]...));
    }(std::index_sequence_for<Inputs...>());
  };
  detail::run_checkpointed([&] { result.emplace(function(inputs...)); }, again, {inputs...});
  return std::move(*result);
}

}  // namespace autograd
}  // namespace retape
