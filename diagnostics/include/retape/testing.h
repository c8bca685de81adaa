#pragma once

// Checks for tests. Each gives a report that is true if all is well, and that doctest, GoogleTest
// and Catch2 print when it is not: `CHECK(rt::testing::compare(y, expected));`.

#include <cstdint>
#include <optional>
#include <string>

#include "retape/diagnostics/gradcheck.h"
#include "retape/diagnostics/opcheck.h"
#include "retape/diagnostics/test_frameworks.h"
#include "retape/tensor.h"

namespace retape {

/// What assert_close throws.
struct RETAPE_API AssertionError : Error {
  using Error::Error;
};

/// An element is close if |actual - expected| <= atol + rtol * |expected|. A tolerance that is not
/// given is PyTorch's for the dtype, and 0 for integers.
struct CompareOptions {
  std::optional<double> rtol = {};
  std::optional<double> atol = {};
  bool equal_nan = false;
  bool check_device = true;
  bool check_dtype = true;
  bool check_stride = false;
};

struct [[nodiscard]] Comparison {
  int64_t mismatched = 0;       ///< elements
  std::string difference = {};  ///< in words; empty if the tensors are close

  explicit operator bool() const { return difference.empty(); }
  template <detail::AssertionResult Result>
  operator Result() const {
    return detail::as_assertion_result<Result>(*this);
  }
};

RETAPE_API std::string to_string(const Comparison& comparison);

namespace testing {

RETAPE_API Comparison compare(const Tensor& actual, const Tensor& expected,
                              const CompareOptions& options = {});

/// Throws AssertionError with the difference.
RETAPE_API void assert_close(const Tensor& actual, const Tensor& expected,
                             const CompareOptions& options = {});

}  // namespace testing

using testing::assert_close;

}  // namespace retape

RETAPE_PRINTABLE(Comparison)
