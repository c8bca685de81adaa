#include "retape/core/dtype.h"

#include <algorithm>
#include <atomic>

#include "retape/core/error.h"

namespace retape {
namespace {

constinit std::atomic<DType> default_dtype = float32;

}  // namespace

DType promote_types(DType a, DType b) {
  const auto [low, high] = std::minmax(a, b);
  // In three pairs neither dtype can represent the other. In all other pairs the later dtype wins.
  if (low == uint8 && high == int8) return int16;
  if (low == float16 && high == bfloat16) return float32;
  if (low == float64 && high == complex64) return complex128;
  return high;
}

bool can_cast(DType from, DType to) { return detail::category(from) <= detail::category(to); }

DType get_default_dtype() { return default_dtype.load(std::memory_order_relaxed); }

void set_default_dtype(DType dtype) {
  RETAPE_CHECK(is_floating_point(dtype), DTypeError,
               "set_default_dtype: expected a floating-point dtype, got {}", dtype);
  default_dtype = dtype;
}

std::string_view brief(DType dtype) {
  static constexpr const char* names[dtype_count] = {
      "bool",    "uint8",    "int8",    "int16",   "int32",     "int64",
      "float16", "bfloat16", "float32", "float64", "complex64", "complex128"};
  return names[static_cast<int>(dtype)];
}

std::string to_string(DType dtype) { return "retape." + std::string(brief(dtype)); }

}  // namespace retape
