#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

#include "retape/core/api.h"
#include "retape/core/dtype.h"
#include "retape/core/error.h"
#include "retape/core/print.h"

namespace retape {

/// A plain number of any category, held at the category's full width.
class RETAPE_API Scalar {
 public:
  Scalar() = default;

  template <detail::Number T>
  Scalar(T value) {
    if constexpr (detail::ComplexNumber<T>) {
      dtype_ = complex128;
      real_ = value.real();
      imag_ = value.imag();
    } else if constexpr (std::is_integral_v<T>) {
      if constexpr (std::is_unsigned_v<T> && sizeof(T) == sizeof(int64_t)) {
        RETAPE_CHECK(value <= INT64_MAX, ValueError, "the number {} does not fit in int64", value);
      }
      dtype_ = std::is_same_v<T, bool> ? bool_ : int64;
      integer_ = static_cast<int64_t>(value);  // NOLINT: int8_t is a number here
      real_ = static_cast<double>(value);
    } else {
      dtype_ = float64;
      real_ = static_cast<double>(value);
    }
  }

  /// bool, int64, float64 or complex128.
  DType dtype() const { return dtype_; }

  /// The dtype of a tensor made from this number: floats take the default dtype.
  DType literal_dtype() const;

  /// The value as a T, with fractions cut off. Throws ValueError if it is out of T's range.
  template <detail::Number T>
  T to() const {
    if constexpr (std::is_unsigned_v<T> && sizeof(T) > 1) {
      const auto value = to<int64_t>();
      RETAPE_CHECK(value >= 0 && static_cast<uint64_t>(value) <= static_cast<T>(-1), ValueError,
                   "the number {} does not fit in {} unsigned bytes", value, sizeof(T));
      return static_cast<T>(value);
    } else {
      check_fits("convert", dtype_of<T>);
      T value;
      store(dtype_of<T>, &value);
      return value;
    }
  }

  /// Throws ValueError, in the name of `op`, unless the value is within the dtype's range.
  void check_fits(std::string_view op, DType dtype) const;

  /// Reads or writes one element in host memory. Storing does not check the range.
  static Scalar load(DType dtype, const void* element);
  void store(DType dtype, void* element) const;

  /// Compares values, whatever their categories.
  bool equals(const Scalar& other) const {
    if (!is_inexact(dtype_) && !is_inexact(other.dtype_)) return integer_ == other.integer_;
    return real_ == other.real_ && imag_ == other.imag_;
  }

 private:
  DType dtype_ = int64;
  int64_t integer_ = 0;
  double real_ = 0;
  double imag_ = 0;
};

}  // namespace retape
