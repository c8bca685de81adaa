#include "retape/diagnostics/gradcheck_report.h"

namespace retape {
namespace {

std::string verdict(const GradcheckReport& report) {
  const char* compared = report.fast_mode ? "random projections" : "derivatives";
  if (report) return fmt::format("passed: {} {} agree", report.compared, compared);
  if (report.failed > 0 && report.fast_mode) {
    return fmt::format("failed: {} of {} random projections disagree, as these derivatives do:",
                       report.failed, report.compared);
  }
  if (report.failed > 0) {
    return fmt::format("failed: {} of {} derivatives disagree; the worst:", report.failed,
                       report.compared);
  }
  if (!report.faults.empty()) return "failed:";
  return "failed: it compared nothing, since the inputs that require grad are empty, or no output "
         "has floating-point or complex elements in which a step shows";
}

std::string lines_for(const GradcheckCulprit& culprit) {
  std::string shapes;
  for (const Shape& shape : culprit.input_shapes) {
    shapes += (shapes.empty() ? "" : ", ") + brief(shape);
  }
  std::string text = fmt::format("\n  culprit: {}, in call {}, on {}\n    {}", culprit.op,
                                 culprit.call, shapes, culprit.finding);
  for (const std::string& hint : culprit.hints) text += "\n    hint: " + hint;
  return text;
}

}  // namespace

std::string to_string(const GradcheckElement& element) {
  using Role = GradcheckElement::Role;
  static constexpr const char* parts[] = {"", ".real", ".imag"};
  std::string text = element.role >= Role::input_grad ? "grad of " : "";
  if (element.name.empty()) {
    const bool is_input = element.role == Role::input || element.role == Role::input_grad;
    text += fmt::format("{} {}", is_input ? "input" : "output", element.tensor);
  }
  text += element.name;
  for (int64_t d = 0; d < element.index.size(); ++d) {
    text += fmt::format("{}{}", d == 0 ? "[" : ", ", element.index[d]);
  }
  return text + (element.index.empty() ? "" : "]") + parts[static_cast<int>(element.part)];
}

std::string to_string(const GradcheckMismatch& mismatch) {
  return fmt::format("{} by {}: analytical {:.6g}, numerical {:.6g}, tolerance {:.2g}",
                     mismatch.output, mismatch.input, mismatch.analytical, mismatch.numerical,
                     mismatch.tolerance);
}

std::string to_string(const GradcheckReport& report) {
  std::string text = (report.order == 1 ? "gradcheck " : "gradgradcheck ") + verdict(report);
  for (const GradcheckMismatch& mismatch : report.worst) text += "\n  " + to_string(mismatch);
  for (const std::string& fault : report.faults) text += "\n  " + fault;
  for (const GradcheckCulprit& culprit : report.culprits) text += lines_for(culprit);
  for (const std::string& hint : report.hints) text += "\n  hint: " + hint;
  for (const std::string& note : report.notes) text += "\n  note: " + note;
  return text;
}

}  // namespace retape
