#pragma once

#include <complex>
#include <cstdint>
#include <type_traits>

#include "retape/core/dtype.h"

namespace retape {

/// Calls `body.operator()<T>()` with the C++ type of the dtype's elements:
///
///     switch_dtype(x.dtype(), [&]<class T>() { fill(x.data_ptr<T>()); });
template <class Body>
decltype(auto) switch_dtype(DType dtype, const Body& body) {
  switch (dtype) {
    case bool_: return body.template operator()<bool>();
    case uint8: return body.template operator()<uint8_t>();
    case int8: return body.template operator()<int8_t>();
    case int16: return body.template operator()<int16_t>();
    case int32: return body.template operator()<int32_t>();
    case int64: return body.template operator()<int64_t>();
    case float16: return body.template operator()<Half>();
    case bfloat16: return body.template operator()<BFloat16>();
    case float32: return body.template operator()<float>();
    case float64: return body.template operator()<double>();
    case complex64: return body.template operator()<std::complex<float>>();
    case complex128: break;
  }
  return body.template operator()<std::complex<double>>();
}

/// Reads an element of a tensor. A bool is true if its byte is not zero: NumPy and others leave
/// bytes such as 255, which C++ does not allow to be read as a bool.
template <class T>
T load_element(const T* element) {
  if constexpr (std::is_same_v<T, bool>) {
    return *reinterpret_cast<const unsigned char*>(element) != 0;
  } else {
    return *element;
  }
}

namespace detail {

/// The type that elements of type T compute in.
template <class T>
using Widened = std::conditional_t<HalfFloat<T>, float, T>;

/// One element's change of dtype. Integers wrap, and a complex number loses its imaginary part.
template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (HalfFloat<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != From(0);
  } else if constexpr (ComplexNumber<To>) {
    using Part = typename To::value_type;
    if constexpr (ComplexNumber<From>) {
      return To(static_cast<Part>(value.real()), static_cast<Part>(value.imag()));
    } else {
      return To(static_cast<Part>(value));
    }
  } else if constexpr (ComplexNumber<From>) {
    return convert<To>(value.real());
  } else if constexpr (HalfFloat<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> && sizeof(To) < sizeof(int32_t)) {
    return static_cast<To>(static_cast<int64_t>(value));
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace detail
}  // namespace retape
