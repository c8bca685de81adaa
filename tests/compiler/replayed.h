#pragma once

#include <string>

#include "retape/autograd/list_function.h"
#include "retape/compile.h"
#include "support/check.h"

namespace retape::testing {

/// Enough calls for a function to make its state, be recorded twice and be replayed.
inline constexpr int calls_until_replay = 6;

/// The reasons for a compiled function's eager calls, a line each.
inline std::string reasons_of(const CompileReport& report) {
  std::string reasons;
  for (const EagerCalls& each : report.reasons) reasons += each.reason + '\n';
  return reasons;
}

/// Checks that a function which changes no argument is replayed, and that each call gives the bits
/// of an eager one. It returns a tensor or a vector of them. Gives its program.
template <class F, class... Args>
CompiledProgram check_replayed(F function, const Args&... arguments) {
  const auto compiled = compile(trust_captures(function));
  const std::vector<Tensor> expected = detail::as_tensors(function(arguments...));
  for (int call = 0; call < calls_until_replay; ++call) {
    const std::vector<Tensor> results = detail::as_tensors(compiled(arguments...));
    REQUIRE_EQ(results.size(), expected.size());
    for (size_t i = 0; i < results.size(); ++i) CHECK_SAME(results[i], expected[i]);
  }
  const CompileReport report = compiled.report();
  REQUIRE_EQ(reasons_of(report), std::string());
  REQUIRE_GT(report.replayed_calls, 0);
  return report.programs.at(0);
}

}  // namespace retape::testing
