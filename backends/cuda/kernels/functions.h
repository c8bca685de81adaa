#pragma once

#include "complex.h"
#include "retape/pointwise/all.h"

namespace retape::gpu {

struct Identity : pointwise::Function<1, pointwise::any> {
  static auto value(auto x) { return x; }
};

template <int Index, class... Functions>
typename Nth<Index - identity, Identity, Functions...>::Type nth_of(pointwise::List<Functions...>);

/// The function with a given number in pointwise::All, or the identity.
template <int Index>
using Function = decltype(nth_of<Index>(pointwise::All()));

/// Applies a part of a function to `operand(1)`, `operand(2)` and so on, which give plain numbers.
template <class Part, class T, class Operand, class... Values>
auto evaluate(const Operand& operand, Values... values) {
  if constexpr (sizeof...(Values) == Part::arguments) {
    return Part::apply(values...).raw;
  } else {
    return evaluate<Part, T>(operand, values..., Value<T>(operand(1 + sizeof...(Values))));
  }
}

}  // namespace retape::gpu
