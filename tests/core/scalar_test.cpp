
#include <cmath>
#include <complex>

#include "support/check.h"

namespace retape {
namespace {

TEST_CASE("a Scalar keeps its category's full width") {
  CHECK(Scalar(true).dtype() == bool_);
  CHECK(Scalar(int8_t{-3}).dtype() == int64);
  CHECK(Scalar(1.0F).dtype() == float64);
  CHECK(Scalar(INT64_MAX).to<int64_t>() == INT64_MAX);
  CHECK(Scalar(0.1).to<double>() == 0.1);
  CHECK(Scalar(std::complex(1.0F, -2.0F)).to<std::complex<double>>() == std::complex(1.0, -2.0));
}

TEST_CASE("converting a Scalar cuts off fractions") {
  CHECK(Scalar(-2.9).to<int>() == -2);
  CHECK(Scalar(0.5).to<bool>());
  CHECK(Scalar(-1).to<uint8_t>() == 255);
  CHECK(Scalar(7).to<size_t>() == 7);
  CHECK(std::isinf(Scalar(INFINITY).to<float>()));
}

TEST_CASE("a Scalar that does not fit throws") {
  CHECK_ERROR(ValueError, "256 does not fit in uint8", Scalar(256).to<uint8_t>());
  CHECK_ERROR(ValueError, "int8", Scalar(-129).to<int8_t>());
  CHECK_ERROR(ValueError, "int64", Scalar(0x1p63).to<int64_t>());
  CHECK_ERROR(ValueError, "int32", Scalar(NAN).to<int>());
  CHECK_ERROR(ValueError, "float32", Scalar(1e39).to<float>());
  CHECK_ERROR(ValueError, "(1+1j)", Scalar(std::complex(1.0, 1.0)).to<double>());
  CHECK_ERROR(ValueError, "unsigned", Scalar(-1).to<size_t>());
  CHECK_ERROR(ValueError, "int64", Scalar(UINT64_MAX).dtype());
}

TEST_CASE("Scalars compare by value") {
  CHECK(Scalar(1).equals(1.0));
  CHECK(Scalar(true).equals(1));
  CHECK_FALSE(Scalar(INT64_MAX).equals(INT64_MAX - 1));
  CHECK_FALSE(Scalar(std::complex(1.0, 1.0)).equals(1));
}

TEST_CASE("item needs exactly one element") {
  CHECK(tensor({{2.5}}).item<double>() == 2.5);
  CHECK_ERROR(ShapeError, "(2,)", zeros({2}).item());
  CHECK_ERROR(ValueError, "undefined", Tensor().item());
  CHECK_ERROR(DTypeError, "float64", zeros({2}).data_ptr<double>());
}

}  // namespace
}  // namespace retape
