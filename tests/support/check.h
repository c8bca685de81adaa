#pragma once

#include <doctest/doctest.h>

#include <limits>
#include <string>

#include "retape/core/function_ref.h"
#include "retape/tensor.h"

namespace rt = retape;

namespace retape::testing {

inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();

struct Tolerance {
  double rtol = 1e-5;
  double atol = 1e-6;
};

inline constexpr Tolerance exactly = {0, 0};

/// What keeps `actual` from having the shape, dtype and values of `expected`, or "". NaN equals NaN.
std::string mismatch(const Tensor& actual, const Tensor& expected, Tolerance tolerance = {});

/// The message of the E that `body` throws. Any other exception passes through.
template <class E>
std::string message_of(FunctionRef<void()> body) {
  try {
    body();
  } catch (const E& error) {
    return error.what();
  }
  return "nothing was thrown";
}

}  // namespace retape::testing

/// CHECK_CLOSE(actual, expected) or CHECK_CLOSE(actual, expected, tolerance).
#define CHECK_CLOSE(...) CHECK_EQ(::retape::testing::mismatch(__VA_ARGS__), std::string())

#define CHECK_SAME(...) CHECK_CLOSE(__VA_ARGS__, ::retape::testing::exactly)

/// Checks that an expression throws rt::Type with `text` in its message.
#define CHECK_ERROR(Type, text, ...)                                                           \
  CHECK_EQ(::retape::testing::message_of<::retape::Type>([&] { static_cast<void>(__VA_ARGS__); }) \
               .c_str(),                                                                       \
           doctest::Contains(text))
