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

/// What keeps `actual` from having the shape, dtype and values of `expected`, or "". NaN equals
/// NaN.
std::string mismatch(const Tensor& actual, const Tensor& expected, Tolerance tolerance = {});

/// Makes the CPU the default device until the end of the scope, for a case that reads host memory.
class OnHost {
 public:
  OnHost() { set_default_device({}); }
  OnHost(const OnHost&) = delete;
  OnHost& operator=(const OnHost&) = delete;
  ~OnHost() { set_default_device(previous_); }

 private:
  Device previous_ = get_default_device();
};

/// The message of the E that `body` throws. Any other exception passes through.
template <class E>
std::string message_of(FunctionRef<void()> body) {
  try {
    body();
    // A card reports a bad index only when the host next waits for it.
    if (get_default_device().type() == DeviceType::cuda) cuda::synchronize();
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
#define CHECK_ERROR(Type, text, ...)                                           \
  CHECK_EQ(doctest::String(::retape::testing::message_of<::retape::Type>([&] { \
                             static_cast<void>(__VA_ARGS__);                   \
                           }).c_str()),                                        \
           doctest::Contains(text))
