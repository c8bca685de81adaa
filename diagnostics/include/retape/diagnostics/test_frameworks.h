#pragma once

// doctest and Catch2 print what they check through operator<<. GoogleTest's EXPECT_TRUE prints only
// its own AssertionResult, which a report converts to without naming it.

namespace retape::detail {

template <class Result>
concept AssertionResult = requires(Result result) { result.failure_message(); };

template <AssertionResult Result, class Report>
Result as_assertion_result(const Report& report) {
  Result result(static_cast<bool>(report));
  result << to_string(report);
  return result;
}

}  // namespace retape::detail
