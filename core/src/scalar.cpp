#include "retape/core/scalar.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "retape/core/dtype_switch.h"

namespace retape {
namespace {

double largest_finite(DType dtype) {
  switch (to_real(dtype)) {
    case float16: return 65504;
    case bfloat16: return 0x1.fep127;
    case float32: return std::numeric_limits<float>::max();
    default: return std::numeric_limits<double>::max();
  }
}

bool fits_float(double value, DType dtype) {
  return !std::isfinite(value) || std::abs(value) <= largest_finite(dtype);
}

}  // namespace

DType Scalar::literal_dtype() const {
  if (!is_inexact(dtype_)) return dtype_;
  return is_complex(dtype_) ? to_complex(get_default_dtype()) : get_default_dtype();
}

void Scalar::check_fits(std::string_view op, DType dtype) const {
  const bool fits = switch_dtype(dtype, [&]<class T>() {
    using Limits = std::numeric_limits<T>;
    if constexpr (std::is_same_v<T, bool>) {
      return true;
    } else if constexpr (std::is_integral_v<T>) {
      if (is_inexact(dtype_)) {
        return imag_ == 0 && real_ >= static_cast<double>(Limits::min()) &&
               real_ < std::ldexp(1.0, Limits::digits);
      }
      // As in PyTorch, a negative integer may wrap into uint8: -1 is 255.
      return integer_ <= Limits::max() &&
             integer_ >= (Limits::is_signed ? Limits::min() : -int64_t{Limits::max()});
    } else {
      return fits_float(real_, dtype) &&
             (is_complex(dtype) ? fits_float(imag_, dtype) : imag_ == 0);
    }
  });
  RETAPE_CHECK(fits, ValueError, "{}: the number {} does not fit in {}", op, *this, dtype);
}

Scalar Scalar::load(DType dtype, const void* element) {
  return switch_dtype(
      dtype, [&]<class T>() { return Scalar(load_element(static_cast<const T*>(element))); });
}

void Scalar::store(DType dtype, void* element) const {
  switch_dtype(dtype, [&]<class T>() {
    const T value = is_inexact(dtype_) ? detail::convert<T>(std::complex(real_, imag_))
                                       : detail::convert<T>(integer_);
    std::memcpy(element, &value, sizeof(T));
  });
}

}  // namespace retape
