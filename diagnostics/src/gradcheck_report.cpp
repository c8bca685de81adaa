#include "retape/diagnostics/gradcheck_report.h"

namespace retape {

std::string to_string(const GradcheckElement& element) {
  static constexpr const char* roles[] = {"input", "output", "grad of input", "grad of output"};
  static constexpr const char* parts[] = {"", ".real", ".imag"};
  std::string index;
  for (const int64_t position : element.index) {
    index += fmt::format("{}{}", index.empty() ? "[" : ", ", position);
  }
  if (!index.empty()) index += "]";
  return fmt::format("{} {}{}{}", roles[static_cast<int>(element.role)], element.tensor, index,
                     parts[static_cast<int>(element.part)]);
}

std::string to_string(const GradcheckReport& report) {
  const char* name = report.order == 1 ? "gradcheck" : "gradgradcheck";
  if (report) return fmt::format("{} passed: {} derivatives agree", name, report.compared);
  if (report.compared == 0) {
    return fmt::format(
        "{} failed: it compared nothing, since the inputs that require grad are empty or no "
        "output has floating-point or complex elements",
        name);
  }
  std::string text = fmt::format("{} failed: {} of {} derivatives disagree; the worst:", name,
                                 report.failed, report.compared);
  for (const GradcheckMismatch& mismatch : report.worst) {
    text += fmt::format("\n  {} by {}: analytical {:.6g}, numerical {:.6g}, tolerance {:.2g}",
                        mismatch.output, mismatch.input, mismatch.analytical, mismatch.numerical,
                        mismatch.tolerance);
  }
  for (const std::string& hint : report.hints) text += "\n  hint: " + hint;
  return text;
}

}  // namespace retape
