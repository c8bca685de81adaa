#pragma once

#include "function.h"

// Functions of how a number is stored.

namespace retape::pointwise {

struct Signbit : Function<1, floats, Result::boolean> {
  static constexpr const char* name = "signbit";
  static auto value(auto x) { return signbit(x); }
};

struct Copysign : Function<2, ordered, Result::floating> {
  static constexpr const char* name = "copysign";
  static auto value(auto a, auto b) { return copysign(a, b); }
  static constexpr unsigned reads[] = {first | second, nothing};
  static auto d0(auto g, auto a, auto b) { return where(signbit(b), -g, g) * sgn(a); }
  static auto d1(auto g) { return zeros_like(g); }
};

/// It steps in the type that the kernel computes in, which is float32 for 16-bit floats.
struct Nextafter : Function<2, floats> {
  static constexpr const char* name = "nextafter";
  static auto value(auto a, auto b) { return nextafter(a, b); }
  static constexpr unsigned reads[] = {first | second, nothing};
  static auto d0(auto g, auto a, auto b) { return where(a == b, 0, g); }
  static auto d1(auto g) { return zeros_like(g); }
};

// A count that is negative, or at least the width, shifts every bit out.

struct BitwiseLeftShift : Function<2, integers> {
  static constexpr const char* name = "bitwise_left_shift";
  static auto value(auto a, auto count) {
    const auto is_beyond = (count < 0) | (count > last_bit(a));
    return where(is_beyond, 0, a << where(is_beyond, 0, count));
  }
};

struct BitwiseRightShift : Function<2, integers> {
  static constexpr const char* name = "bitwise_right_shift";
  static auto value(auto a, auto count) {
    return a >> where((count < 0) | (count > last_bit(a)), last_bit(a), count);
  }
};

using Bits = List<Signbit, Copysign, Nextafter, BitwiseLeftShift, BitwiseRightShift>;

}  // namespace retape::pointwise
