#include <cmath>
#include <complex>
#include <limits>

#include "retape/core/dtype_switch.h"
#include "support/check.h"

namespace retape {
namespace {

TEST_CASE("dtypes promote as in PyTorch") {
  constexpr DType b1 = bool_, u8 = uint8, i8 = int8, i16 = int16, i32 = int32, i64 = int64;
  constexpr DType f16 = float16, b16 = bfloat16, f32 = float32, f64 = float64;
  constexpr DType c64 = complex64, c128 = complex128;
  constexpr DType table[dtype_count][dtype_count] = {
      {b1, u8, i8, i16, i32, i64, f16, b16, f32, f64, c64, c128},
      {u8, u8, i16, i16, i32, i64, f16, b16, f32, f64, c64, c128},
      {i8, i16, i8, i16, i32, i64, f16, b16, f32, f64, c64, c128},
      {i16, i16, i16, i16, i32, i64, f16, b16, f32, f64, c64, c128},
      {i32, i32, i32, i32, i32, i64, f16, b16, f32, f64, c64, c128},
      {i64, i64, i64, i64, i64, i64, f16, b16, f32, f64, c64, c128},
      {f16, f16, f16, f16, f16, f16, f16, f32, f32, f64, c64, c128},
      {b16, b16, b16, b16, b16, b16, f32, b16, f32, f64, c64, c128},
      {f32, f32, f32, f32, f32, f32, f32, f32, f32, f64, c64, c128},
      {f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, c128, c128},
      {c64, c64, c64, c64, c64, c64, c64, c64, c64, c128, c64, c128},
      {c128, c128, c128, c128, c128, c128, c128, c128, c128, c128, c128, c128}};
  for (int a = 0; a < dtype_count; ++a) {
    for (int b = 0; b < dtype_count; ++b) {
      CHECK(promote_types(static_cast<DType>(a), static_cast<DType>(b)) == table[a][b]);
    }
  }
}

TEST_CASE("0-d tensors and plain numbers promote only across categories") {
  const auto vector = [](DType dtype) { return empty({2}, {.dtype = dtype}); };
  const auto scalar = [](DType dtype) { return empty({}, {.dtype = dtype}); };
  CHECK(result_type(vector(uint8), 1000) == uint8);
  CHECK(result_type(vector(bool_), 1) == int64);
  CHECK(result_type(vector(int32), 1.5) == float32);
  CHECK(result_type(vector(float16), 1.5) == float16);
  CHECK(result_type(vector(float32), scalar(float64)) == float32);
  CHECK(result_type(vector(int64), scalar(float16)) == float16);
  CHECK(result_type(scalar(float32), scalar(float64)) == float64);
  CHECK(result_type(vector(float64), std::complex(0.0, 1.0)) == complex128);
  CHECK(result_type(vector(float32), scalar(complex128)) == complex64);
  CHECK(result_type(vector(int8), scalar(complex128)) == complex128);
}

TEST_CASE("a result can be cast within its category or upwards") {
  CHECK(can_cast(float64, float16));
  CHECK(can_cast(bool_, complex64));
  CHECK_FALSE(can_cast(float16, int64));
  CHECK_FALSE(can_cast(uint8, bool_));
  CHECK_FALSE(can_cast(complex64, float64));
}

TEST_CASE("each dtype has its C++ type's size") {
  for (int i = 0; i < dtype_count; ++i) {
    const auto dtype = static_cast<DType>(i);
    switch_dtype(dtype, [&]<class T>() {
      CHECK(dtype_of<T> == dtype);
      CHECK(element_size(dtype) == sizeof(T));
    });
  }
}

TEST_CASE("the default dtype decides what float literals become") {
  set_default_dtype(float64);
  CHECK(tensor(1.5).dtype() == float64);
  CHECK(tensor(std::complex(1.0, 2.0)).dtype() == complex128);
  CHECK(tensor(1).dtype() == int64);
  set_default_dtype(float32);
  CHECK_ERROR(DTypeError, "got int32", set_default_dtype(int32));
  CHECK(get_default_dtype() == float32);
}

template <class T>
float value_of(uint32_t bits) {
  return std::bit_cast<T>(static_cast<uint16_t>(bits));
}

/// How many finite values fail to survive a round trip, or to round to nearest, ties to even.
template <class T>
int rounding_faults(uint32_t infinity_bits) {
  int faults = 0;
  for (uint32_t bits = 0; bits + 1 < infinity_bits; ++bits) {
    const float low = value_of<T>(bits);
    const float high = value_of<T>(bits + 1);
    const float middle = low + (high - low) / 2;
    const bool right = low < high && T(low).bits == bits && T(-low).bits == (bits | 0x8000U) &&
                       T(std::nextafter(middle, low)).bits == bits &&
                       T(std::nextafter(middle, high)).bits == bits + 1 &&
                       T(middle).bits == bits + bits % 2;
    faults += right ? 0 : 1;
  }
  return faults;
}

TEST_CASE("16-bit floats round to nearest, ties to even") {
  CHECK(rounding_faults<Half>(0x7c00) == 0);
  CHECK(rounding_faults<BFloat16>(0x7f80) == 0);
  CHECK(value_of<Half>(0x3c00) == 1);
  CHECK(value_of<Half>(0x0001) == 0x1p-24F);
  CHECK(value_of<Half>(0x7bff) == 65504);
  CHECK(value_of<BFloat16>(0x3f80) == 1);
}

TEST_CASE("16-bit floats overflow to infinity and keep NaN") {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  CHECK(float{Half(65519.0F)} == 65504);
  CHECK(float{Half(65520.0F)} == infinity);
  CHECK(float{Half(-infinity)} == -infinity);
  CHECK(float{BFloat16(std::numeric_limits<float>::max())} == infinity);
  // A payload in the low bits alone would round away to infinity.
  const auto faint_nan = std::bit_cast<float>(0x7f800001U);
  CHECK(std::isnan(float{Half(faint_nan)}));
  CHECK(std::isnan(float{BFloat16(faint_nan)}));
}

}  // namespace
}  // namespace retape
