#pragma once

// How a pointwise op is written down, once for every backend and for autograd.
//
// The headers in this folder include only each other, so that NVRTC can take their text. A
// function is generic over its value type and uses a small vocabulary that each value type brings
// along: arithmetic with plain constants, comparisons that give masks, `&`, `|`, `^` and `~` on
// masks, and functions named as the ops are (`where`, `exp`, `conj` and so on). On a backend's
// numbers it is a kernel; on Tensors it records. Both arms of a `where` are always computed, and
// complex numbers compare by their real parts.
//
//     struct Tanh : Function<1, any, Result::floating> {
//       static constexpr const char* name = "tanh";
//       static auto value(auto x) { return tanh(x); }
//       static constexpr unsigned reads[] = {result};
//       static auto d0(auto g, auto y) { return g * conj(1 - y * y); }
//     };
//
// `d0`, `d1` and `d2` give the operands' gradients. Each takes the result's gradient and then what
// its entry in `reads` lists, operands first. Without `reads`, a function has no derivative.

namespace retape::pointwise {

inline constexpr double pi = 3.14159265358979323846;
inline constexpr double sqrt_pi = 1.77245385090551602730;
inline constexpr double ln2 = 0.69314718055994530942;
inline constexpr double ln10 = 2.30258509299404568402;
inline constexpr double infinity = __builtin_bit_cast(double, 0x7ff0000000000000ULL);
inline constexpr double not_a_number = __builtin_bit_cast(double, 0x7ff8000000000000ULL);

/// The categories of promoted dtype that a function accepts.
enum Domain : unsigned char {
  bools = 1,
  integers = 2,
  floats = 4,
  complexes = 8,
  exact = bools | integers,
  inexact = floats | complexes,
  reals = integers | floats,
  ordered = bools | reals,
  numbers = reals | complexes,
  any = bools | numbers,
};

/// How the result's dtype follows from the promoted one.
enum class Result : unsigned char {
  promoted,
  floating,  ///< bools and integers compute in the default dtype
  boolean,   ///< `value` returns a mask
  real,      ///< complex operands give the dtype of their parts
};

enum Reads : unsigned char {
  nothing = 0,
  first = 1,
  second = 2,
  third = 4,
  fourth = 8,
  result = 128,
};

inline constexpr int max_derivatives = 3;

/// The last `Parameters` operands are numbers that play no part in promotion.
template <int Operands, Domain Accepts, Result Gives = Result::promoted, int Parameters = 0>
struct Function {
  static constexpr int operands = Operands;
  static constexpr int parameters = Parameters;
  static constexpr Domain domain = Accepts;
  static constexpr Result gives = Gives;
  /// Its results can leave the range or the precision of 16 bits, so a card's autocast widens it.
  static constexpr bool wants_float32 = false;
};

template <class F>
consteval int derivative_count() {
  if constexpr (requires { F::reads; }) {
    return sizeof(F::reads) / sizeof(F::reads[0]);
  } else {
    return 0;
  }
}

/// Whether kernels for F are ever asked to compute in a category.
template <class F>
consteval bool computes_in(Domain category) {
  return (F::domain & category & (F::gives == Result::floating ? inexact : any)) != 0;
}

/// Part 0 of a function is its value, and part 1 + i the gradient of operand i.
template <class F, int Index>
struct Part {
  static constexpr int count_arguments() {
    if constexpr (Index == 0) {
      return F::operands;
    } else {
      int count = 1;
      for (unsigned bits = F::reads[Index - 1]; bits != 0; bits >>= 1) count += (bits & 1) ? 1 : 0;
      return count;
    }
  }
  static constexpr int arguments = count_arguments();

  /// A gradient that reads no operand is just `g` or one op on it, so it needs no kernel of its
  /// own.
  static constexpr bool has_kernel = Index == 0 || arguments > 1;

  [[gnu::always_inline]] static auto apply(const auto&... values) {
    if constexpr (Index == 0) {
      return F::value(values...);
    } else if constexpr (Index == 1) {
      return F::d0(values...);
    } else if constexpr (Index == 2) {
      return F::d1(values...);
    } else {
      return F::d2(values...);
    }
  }
};

template <class A, class B>
inline constexpr bool same = false;
template <class A>
inline constexpr bool same<A, A> = true;

template <class... Functions>
struct List {
  static constexpr int size = sizeof...(Functions);

  template <class F>
  static constexpr bool contains = (same<F, Functions> || ...);

  template <class F>
  static consteval int index_of() {
    const bool matches[] = {same<F, Functions>...};
    int index = 0;
    while (!matches[index]) ++index;
    return index;
  }

  template <class... More>
  constexpr List<Functions..., More...> operator+(List<More...> /*more*/) const {
    return {};
  }
};

}  // namespace retape::pointwise
