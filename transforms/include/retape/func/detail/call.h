#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "retape/func/detail/flat.h"
#include "retape/func/detail/tree.h"

namespace retape::detail {

template <class Result>
const auto& value_of(const Result& result) {
  if constexpr (is_instance<Result, func::WithAux>) {
    return result.value;
  } else {
    return result;
  }
}

/// A call of a user's function, as a function of the tensors in the arguments at `Argnums`.
template <class Argnums, class F, class... Args>
class FlatCall;

template <size_t... Argnums, class F, class... Args>
class FlatCall<std::index_sequence<Argnums...>, F, Args...> {
  static_assert(((Argnums < sizeof...(Args)) && ...), "there is no argument at that position");

  template <size_t I>
  using Argument = std::remove_const_t<std::tuple_element_t<I, std::tuple<Args...>>>;
  static_assert((holds_tensors<Argument<Argnums>>() && ...),
                "a derivative is taken by a tensor, a StateDict, or a tuple or vector of them");
  static_assert(
      [] {
        std::array positions{Argnums...};
        for (const size_t position : positions) {
          if (((position == Argnums ? 1 : 0) + ...) > 1) return false;
        }
        return true;
      }(),
      "an argument is named twice");

 public:
  using Result = std::decay_t<std::invoke_result_t<F&, Args&...>>;
  static constexpr bool has_aux = is_instance<Result, func::WithAux>;
  static_assert(holds_tensors<std::decay_t<decltype(value_of(std::declval<Result>()))>>(),
                "the function must return a tensor, a StateDict, or a tuple or vector of them");

  explicit FlatCall(F& function, Args&... arguments)
      : function_(function), arguments_(arguments...) {}

  /// The arguments at Argnums: the only one, or a tuple of them.
  auto chosen() const {
    if constexpr (sizeof...(Argnums) == 1) {
      return (std::get<Argnums>(arguments_), ...);
    } else {
      return std::tuple<Argument<Argnums>...>(std::get<Argnums>(arguments_)...);
    }
  }

  Tensors inputs() const {
    Tensors list;
    (flatten(std::get<Argnums>(arguments_), list), ...);
    return list;
  }

  Outputs operator()(const Tensors& inputs) const {
    Unflattener parts(inputs);
    std::tuple<Argument<Argnums>...> replaced{parts.like(std::get<Argnums>(arguments_))...};
    const auto pick = [&]<size_t I>() -> auto& {
      // std::find would add a tenth of a second to the compile of every program.
      constexpr size_t place = [] {
        size_t count = 0;
        static_cast<void>(((Argnums != I && ++count > 0) && ...));
        return count;
      }();
      if constexpr (place < sizeof...(Argnums)) {
        return std::get<place>(replaced);
      } else {
        return std::get<I>(arguments_);
      }
    };
    [&]<size_t... I>(std::index_sequence<I...>) {
      result_.emplace(function_(pick.template operator()<I>()...));
    }(std::index_sequence_for<Args...>());
    Outputs outputs{flattened(value_of(*result_))};
    if constexpr (has_aux) flatten(result_->aux, outputs.aux);
    return outputs;
  }

  // The next four put tensors into the form of the inputs, of the function's value, and so on.

  auto as_inputs(Unflattener& parts) const {
    const auto model = chosen();
    return parts.like(model);
  }

  auto as_value(const Tensors& tensors) const {
    return Unflattener(tensors).like(value_of(*result_));
  }

  auto as_jacobian(const Tensors& blocks) const {
    Unflattener parts(blocks);
    return map_tree(value_of(*result_), [&](const Tensor& /*value*/) { return as_inputs(parts); });
  }

  /// `first` alone, or with the function's aux if it has one.
  template <class First>
  auto with_aux(First first, const Outputs& outputs) const {
    if constexpr (has_aux) {
      return func::WithAux{std::move(first),
                           Unflattener(outputs.aux).like(std::as_const(result_->aux))};
    } else {
      return first;
    }
  }

 private:
  F& function_;
  std::tuple<Args&...> arguments_;
  mutable std::optional<Result> result_;
};

/// No positions stand for the first argument.
template <size_t... Argnums>
using Positions = std::conditional_t<sizeof...(Argnums) == 0, std::index_sequence<0>,
                                     std::index_sequence<Argnums...>>;

template <class Argnums, class F, class... Args>
auto flat_call(F& function, Args&... arguments) {
  return FlatCall<Argnums, F, Args...>(function, arguments...);
}

/// A function under a transform. `Body` has the static function `call(function, options, ...)`.
template <class Body, class F, class Options>
class Transformed {
 public:
  Transformed(F function, Options options)
      : function_(std::move(function)), options_(std::move(options)) {}

  /// The function's own arguments reach it as lvalues.
  template <class... Args>
  auto operator()(Args&&... arguments) const {
    return Body::call(function_, options_, arguments...);
  }

 private:
  mutable F function_;
  Options options_;
};

/// The options never change, so a transformed function captures only if its own function does.
template <class Body, class F, class Options>
inline constexpr bool is_stateless<Transformed<Body, F, Options>> = is_stateless<F>;

}  // namespace retape::detail
