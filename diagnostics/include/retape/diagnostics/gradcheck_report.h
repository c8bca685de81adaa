#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/format.h"
#include "retape/core/shape.h"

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
};

/// A derivative on which backward and finite differences disagree.
struct GradcheckMismatch {
  GradcheckElement output = {};
  GradcheckElement input = {};
  double analytical = 0;
  double numerical = 0;
  double tolerance = 0;
};

/// True if derivatives were compared and all of them agree. Printing it says which did not.
struct [[nodiscard]] GradcheckReport {
  int order = 1;  ///< 2 for gradgradcheck
  int64_t compared = 0;
  int64_t failed = 0;
  std::vector<GradcheckMismatch> worst = {};  ///< a few of the failures, worst first
  std::vector<std::string> hints = {};        ///< likely causes, in words

  explicit operator bool() const { return compared > 0 && failed == 0; }
};

RETAPE_API std::string to_string(const GradcheckElement& element);
RETAPE_API std::string to_string(const GradcheckReport& report);

}  // namespace retape

RETAPE_PRINTABLE(GradcheckElement)
RETAPE_PRINTABLE(GradcheckReport)
