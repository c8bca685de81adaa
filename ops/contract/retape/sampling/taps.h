#pragma once

// Which elements grid_sample reads along one dim, and with what weights. It is written once for a
// backend's numbers and for Tensors, and includes nothing, so that a device compiler can take it.

namespace retape::sampling {

// These two are in the order of the public enums.
enum class Mode : int { linear, nearest, cubic };
enum class Padding : int { zeros, border, reflection };

struct Settings {
  Mode mode;
  Padding padding;
  bool align_corners;
};

/// How many elements a point reads along each dim.
constexpr int width_of(Mode mode) {
  return mode == Mode::nearest ? 1 : mode == Mode::linear ? 2 : 4;
}

// What the formulas need of plain numbers, and of the compiler's vectors of them. Tensors have ops
// of the same names.

template <class V>
concept Plain = __is_trivially_copyable(V);

template <Plain V, class S>
V full_like(V /*other*/, S value) {
  return V{} + value;
}

template <Plain Mask, class A, class B>
auto where(Mask condition, A a, B b) {
  return condition ? a : b;
}

/// To the nearest whole number, and to the even one of two. From `whole` on, all numbers are whole.
template <Plain V>
V round(V x) {
  V whole = V{} + 0x1p52F;
  if constexpr (requires { requires sizeof(x[0]) == 4; } || sizeof(x) == 4) whole = V{} + 0x1p23F;
  const V shift = x < 0 ? -whole : whole;
  return ((x < whole) & (x > -whole)) ? x + shift - shift : x;
}

template <Plain V>
V floor(V x) {
  const V nearest = round(x);
  return nearest > x ? nearest - 1 : nearest;
}

/// A place along a dim, counted in elements, and its derivative by the grid's coordinate. V is a
/// number or a Tensor, and S is the number that goes with it.
template <class V, class S>
struct Place {
  /// A NaN stays.
  void clamp(S low, S high) {
    slope = where((at <= low) | (at >= high), S{0}, slope);
    at = where(at <= low, low, where(at >= high, high, at));
  }

  /// Brings it between the first and the last element, unless the padding is zeros.
  void pad(S size, const Settings& how) {
    if (how.padding == Padding::zeros) return;
    if (how.padding == Padding::reflection) {
      const S mirror = how.align_corners ? 0 : -0.5;
      const S period = 2 * (how.align_corners && size > 1 ? size - 1 : size);
      const V beyond = at - mirror;
      const V offset = beyond - period * round(beyond / period);
      at = mirror + where(offset < 0, -offset, offset);
      slope = where(offset < 0, -slope, slope);
    }
    clamp(0, size - 1);
  }

  V at;
  V slope;
};

/// One element that a point reads along a dim.
template <class V>
struct Tap {
  V index;  ///< a whole number, or -1 where there is no element and a zero is read
  V weight;
  V slope;  ///< the weight's derivative by the grid's coordinate
};

/// Writes `width_of(how.mode)` taps. A coordinate of NaN reads no element, with weights of NaN.
template <class V, class S>
[[gnu::always_inline]] inline void find_taps(Tap<V>* taps, const V& coordinate, S size,
                                             const Settings& how) {
  const S scale = (how.align_corners ? size - 1 : size) / 2;
  const S shift = how.align_corners ? 0 : 0.5;
  Place<V, S> place{(coordinate + 1) * scale - shift, full_like(coordinate, scale)};
  const bool is_cubic = how.mode == Mode::cubic;
  if (!is_cubic && how.padding != Padding::zeros) {
    place.pad(size, how);
  } else if (how.padding != Padding::reflection) {
    // Further out nothing changes, and an infinity would have no weights.
    place.clamp(-4, size + 4);
  }
  const auto checked = [&](const V& index) {
    return where((index >= 0) & (index < size), index, S{-1});
  };
  if (how.mode == Mode::nearest) {
    taps[0] = {checked(round(place.at)), place.at * 0 + 1, place.slope * 0};
    return;
  }
  const V below = floor(place.at);
  const V t = place.at - below;
  const V rest = 1 - t;
  if (!is_cubic) {
    taps[0] = {checked(below), rest, -place.slope};
    taps[1] = {checked(below + 1), t, place.slope};
    return;
  }
  // Keys' cubic convolution, whose two halves mirror each other. Each tap is padded by itself.
  constexpr S a = -0.75;
  for (int k = 0; k < 4; ++k) {
    const V& near = k < 2 ? t : rest;
    const V& far = k < 2 ? rest : t;
    const bool is_outer = k == 0 || k == 3;
    const V slope = is_outer ? a * far * (1 - 3 * near) : (3 * (a + 2) * near - 2 * (a + 3)) * near;
    Place<V, S> tap{below + static_cast<S>(k - 1), place.slope};
    tap.pad(size, how);
    taps[k] = {checked(tap.at),
               is_outer ? a * near * far * far : ((a + 2) * near - (a + 3)) * near * near + 1,
               slope * (k < 2 ? place.slope : -place.slope)};
  }
}

}  // namespace retape::sampling
