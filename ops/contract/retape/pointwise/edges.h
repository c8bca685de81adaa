#pragma once

#include "function.h"

// Pieces that keep a formula right at zeros, infinities and extreme sizes.
//
// Higher derivatives come from recording a derivative on Tensors. There the arm of a `where` that
// is not chosen gets a gradient of zero, which an infinite slope in that arm would turn into NaN.
// So it is the operands of a singular step that are replaced, and not only its result.

namespace retape::pointwise {

/// Tensors overload this, since they do not compare complex numbers.
auto below_zero(auto x) { return x < 0; }

/// Takes two forms of one function. Tensors overload this to differentiate the second.
auto with_slopes_of(auto value, auto /*same*/) { return value; }

/// The places of `mask` at which `x` may be taken for a constant. Tensors overload this: for one
/// that requires grad, those are only the places where `is_singular` holds too.
auto unless_tracked(auto /*x*/, auto mask, auto /*is_singular*/) { return mask; }

/// A product in which a factor of zero wins over an infinite `x`. NaN still passes.
auto masked_product(auto factor, auto x) { return factor * where((factor == 0) & isinf(x), 0, x); }

/// Two forms of one function, of which the careful one is right everywhere and the quick one where
/// there is no doubt. Tensors overload this to record the careful one alone.
auto quick_unless(auto doubt, auto quick, auto careful) {
  const auto usual = quick();
  return doubt.any() ? where(doubt, careful(), usual) : usual;
}

/// exp(-tail_end) is zero in every dtype. These drop a factor that multiplies only that zero,
/// before it can be infinite.
inline constexpr double tail_end = 1000;
auto without_left_tail(auto x) { return where(x < -tail_end, 0, x); }
auto without_tails(auto x) { return where(abs(x) > tail_end, 0, x); }

}  // namespace retape::pointwise
