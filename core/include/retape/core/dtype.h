#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include "retape/core/api.h"
#include "retape/core/format.h"
#include "retape/core/half.h"

namespace retape {

/// Element types, in order of category: bool, integers, floats, complex numbers.
enum class DType : uint8_t {
  bool_,
  uint8,
  int8,
  int16,
  int32,
  int64,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
  complex128,
};

inline constexpr int dtype_count = 12;

inline constexpr DType bool_ = DType::bool_;
inline constexpr DType uint8 = DType::uint8;
inline constexpr DType int8 = DType::int8;
inline constexpr DType int16 = DType::int16;
inline constexpr DType int32 = DType::int32;
inline constexpr DType int64 = DType::int64;
inline constexpr DType float16 = DType::float16;
inline constexpr DType bfloat16 = DType::bfloat16;
inline constexpr DType float32 = DType::float32;
inline constexpr DType float64 = DType::float64;
inline constexpr DType complex64 = DType::complex64;
inline constexpr DType complex128 = DType::complex128;

namespace detail {
inline constexpr uint8_t element_sizes[dtype_count] = {1, 1, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16};
}

constexpr int64_t element_size(DType dtype) {
  return detail::element_sizes[static_cast<int>(dtype)];
}
constexpr bool is_integer(DType dtype) { return dtype >= uint8 && dtype <= int64; }
constexpr bool is_floating_point(DType dtype) { return dtype >= float16 && dtype <= float64; }
constexpr bool is_complex(DType dtype) { return dtype >= complex64; }

/// Floating-point or complex: the dtypes that can have a gradient.
constexpr bool is_inexact(DType dtype) { return dtype >= float16; }

/// The dtype of a complex dtype's parts; any other dtype itself.
constexpr DType to_real(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == complex64 ? float32 : float64;
}

/// The narrowest complex dtype that holds a floating-point dtype.
constexpr DType to_complex(DType dtype) {
  return to_real(dtype) == float64 ? complex128 : complex64;
}

/// The dtype that arithmetic on two tensors of these dtypes gives.
RETAPE_API DType promote_types(DType a, DType b);

/// Whether a result may be written to a tensor of dtype `to`: never into a lower category.
RETAPE_API bool can_cast(DType from, DType to);

/// The dtype of floating-point literals and of tensors made without one; float32 at first.
RETAPE_API DType get_default_dtype();
RETAPE_API void set_default_dtype(DType dtype);

RETAPE_API std::string to_string(DType dtype);   ///< retape.float32
RETAPE_API std::string_view brief(DType dtype);  ///< float32

namespace detail {

// Recognised by its members, so that public headers need not include <complex>.
template <class T>
concept ComplexNumber = std::is_floating_point_v<typename T::value_type> && requires(T z) {
  z.real();
  z.imag();
};

template <class T>
concept HalfFloat = std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>;

template <class T>
concept Number = std::is_arithmetic_v<T> || HalfFloat<T> || ComplexNumber<T>;

/// 0 for bool, 1 for integers, 2 for floats and 3 for complex numbers.
constexpr int category(DType dtype) {
  return int{dtype >= uint8} + int{dtype >= float16} + int{dtype >= complex64};
}

/// 16-bit floats compute in float32.
constexpr DType widened(DType dtype) {
  return dtype == float16 || dtype == bfloat16 ? float32 : dtype;
}

template <class T>
consteval DType deduce_dtype() {
  if constexpr (std::is_same_v<T, bool>) {
    return bool_;
  } else if constexpr (std::is_same_v<T, uint8_t>) {
    return uint8;
  } else if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
    return static_cast<DType>(static_cast<int>(int8) + std::countr_zero(sizeof(T)));
  } else if constexpr (HalfFloat<T>) {
    return std::is_same_v<T, Half> ? float16 : bfloat16;
  } else if constexpr (ComplexNumber<T>) {
    return to_complex(deduce_dtype<typename T::value_type>());
  } else {
    static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>, "no dtype has this type");
    return std::is_same_v<T, float> ? float32 : float64;
  }
}

}  // namespace detail

/// The dtype whose elements have the C++ type T.
template <class T>
inline constexpr DType dtype_of = detail::deduce_dtype<std::remove_cv_t<T>>();

}  // namespace retape

RETAPE_PRINTABLE(DType)
