#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/dtype.h"
#include "retape/core/format.h"
#include "retape/core/shape.h"
#include "retape/diagnostics/test_frameworks.h"

namespace retape {

/// One real number among the checked function's inputs or outputs.
struct GradcheckElement {
  /// gradgradcheck differentiates each input_grad, by the inputs and by each output_grad.
  enum class Role : uint8_t { input, output, input_grad, output_grad };
  enum class Part : uint8_t { whole, real, imag };

  Role role = Role::input;
  int64_t tensor = 0;  ///< its position in the list of inputs or outputs
  Shape index = {};
  Part part = Part::whole;  ///< of a complex element
  std::string name = {};    ///< of a module's parameter, which is numbered after the inputs
};

/// A derivative on which backward and finite differences disagree.
struct GradcheckMismatch {
  GradcheckElement output = {};
  GradcheckElement input = {};
  double analytical = 0;
  double numerical = 0;
  double tolerance = 0;
};

/// An op on the tape that fails when it is checked alone, on the inputs that it had.
struct GradcheckCulprit {
  std::string op = {};
  int64_t call = 1;  ///< which of the function's calls of this op, from 1
  std::vector<Shape> input_shapes = {};
  std::string finding = {};
  std::vector<std::string> hints = {};
};

/// True if derivatives were compared and nothing is wrong. Printing it says what is.
struct [[nodiscard]] GradcheckReport {
  int order = 1;  ///< 2 for gradgradcheck
  bool fast_mode = false;
  DType precision = float64;  ///< what the steps and tolerances suit
  bool deterministic = true;

  int64_t compared = 0;  ///< derivatives, or in fast mode projections
  int64_t failed = 0;
  int64_t kinks = 0;     ///< derivatives that do not exist here, and were checked close by
  int64_t unjudged = 0;  ///< derivatives that no step could measure, which are not among `compared`

  std::vector<GradcheckMismatch> worst = {};  ///< a few of the failures, worst first
  std::vector<std::string> faults = {};       ///< failures of other kinds
  std::vector<GradcheckCulprit> culprits = {};
  std::vector<std::string> hints = {};  ///< likely causes
  std::vector<std::string> notes = {};  ///< what the check had to do differently

  explicit operator bool() const { return compared > 0 && failed == 0 && faults.empty(); }
  template <detail::AssertionResult Result>
  operator Result() const {
    return detail::as_assertion_result<Result>(*this);
  }
};

RETAPE_API std::string to_string(const GradcheckElement& element);
RETAPE_API std::string to_string(const GradcheckMismatch& mismatch);
RETAPE_API std::string to_string(const GradcheckReport& report);

}  // namespace retape

RETAPE_PRINTABLE(GradcheckElement)
RETAPE_PRINTABLE(GradcheckMismatch)
RETAPE_PRINTABLE(GradcheckReport)
