#include "gradcheck/check.h"

#include <algorithm>

#include "gradcheck/captures.h"
#include "gradcheck/culprits.h"
#include "gradcheck/hidden_ops.h"
#include "gradcheck/outcome.h"
#include "gradcheck/rules.h"
#include "gradcheck/tangent_check.h"

namespace retape::detail {
namespace {

void check_arguments(std::string_view op, const Tensors& inputs, const GradcheckOptions& options) {
  RETAPE_CHECK(std::ranges::any_of(inputs, wants_grad), ValueError,
               "{}: no input requires grad, so there is nothing to check; make the inputs with "
               "{{.requires_grad = true}}",
               op);
  const double eps = options.eps.value_or(1);
  RETAPE_CHECK(eps > 0 && std::isfinite(eps), ValueError,
               "{}: eps must be positive and finite, got {}", op, eps);
  const std::pair<const char*, double> tolerances[] = {{"atol", options.atol.value_or(0)},
                                                       {"rtol", options.rtol.value_or(0)},
                                                       {"nondet_tol", options.nondet_tol}};
  for (const auto& [name, value] : tolerances) {
    RETAPE_CHECK(value >= 0, ValueError, "{}: {} must be at least 0, got {}", op, name, value);
  }
}

/// An error from Python includes its traceback, of which only the last line is the message.
std::string_view last_line_of(const std::exception& error) {
  std::string_view text = error.what();
  while (text.ends_with('\n')) text.remove_suffix(1);
  return text.substr(text.rfind('\n') + 1);
}

/// A check with its inputs in one precision.
class Check {
 public:
  Check(int order, const TestCase& test_case, const GradcheckOptions& options)
      : test_case_(test_case),
        options_(options),
        recording_(test_case),
        report_{.order = order, .fast_mode = options.fast_mode, .precision = recording_.precision} {
  }

  GradcheckReport run(bool has_all_leaves) {
    add_notes();
    if (has_all_leaves) report_other_leaves();
    report_.culprits = ops_with_layout_faults(recording_, options_);
    if (!report_.culprits.empty()) {
      report_.faults.emplace_back("a backward mishandles the gradient that it is given");
      return report_;
    }
    report_.culprits = ops_that_capture(recording_);
    if (!report_.culprits.empty()) {
      report_.faults.emplace_back("an op reads a tensor that it was not given");
      return report_;
    }
    if (!recording_.reaches_an_input && !recording_.other_leaves.empty()) {
      report_.faults.emplace_back(
          "the outputs depend on tensors that the function captures, and on none of its inputs");
    }
    const Probe probe =
        probe_for(report_.order, without_outputs(test_case_, recording_.is_constant),
                  {recording_.precision, options_});
    if (const std::string fault = check_repeatable(probe); !fault.empty()) {
      report_.deterministic = false;
      report_.faults.push_back("the function is not deterministic: " + fault);
      report_.hints.emplace_back(
          "seed its generator inside it, or pass nondet_tol if only the order of its sums varies");
      report_.culprits = CulpritSearch(report_.order, recording_, options_).culprits;
      return report_;
    }
    for (const auto rule : {check_gradient_layouts, check_linear}) {
      if (std::string fault = rule(probe); !fault.empty()) report_.faults.push_back(fault);
    }
    conclude(probe, Outcome(probe, options_.fast_mode));
    if (options_.check_forward_ad && report_) {
      std::string fault = check_tangents(probe.test_case, rounding_share(recording_.precision));
      if (!fault.empty()) report_.faults.push_back(std::move(fault));
    }
    return report_;
  }

 private:
  void add_notes() {
    if (recording_.drew_random_numbers) {
      report_.notes.emplace_back(
          "the function is not deterministic, since it draws random numbers; each call was given "
          "the same ones");
    }
    if (recording_.precision != float64) {
      const Precision precision(recording_.precision, options_);
      report_.notes.push_back(
          fmt::format("it computes in {}, so rtol is {}", brief(precision.dtype), precision.rtol));
    }
  }

  void report_other_leaves() {
    for (const Tensor& leaf : recording_.other_leaves) {
      report_.faults.push_back(
          fmt::format("a parameter of shape {} is on the tape but not in the module's members, so "
                      "it would never be trained",
                      brief(leaf.shape())));
    }
  }

  void report_unjudged(const Probe& probe, const Outcome& outcome) {
    const char* why =
        options_.eps ? "the output is infinite, or the given eps is too short to clear rounding or "
                       "too long to show the slope"
                     : "the output is infinite, or no step is both clear of rounding and short "
                       "enough to show the slope";
    report_.unjudged = outcome.counts.unjudged;
    for (const size_t i : outcome.unjudged_inputs) {
      report_.faults.push_back(fmt::format("no derivative by {} could be judged: {}",
                                           probe.test_case.whole_input(i), why));
    }
    if (report_.unjudged == 0 || !outcome.unjudged_inputs.empty()) return;
    report_.notes.push_back(
        fmt::format("{} of the derivatives could not be judged: {}", report_.unjudged, why));
  }

  void conclude(const Probe& probe, const Outcome& outcome) {
    const Counts& counts = outcome.counts;
    report_.compared = counts.agreed + counts.failed + counts.kinks;
    report_.kinks = counts.kinks;
    const bool all_well = outcome.is_right() && report_.faults.empty();
    report_unjudged(probe, outcome);
    if (all_well && counts.kinks == 0) {
      report_.culprits =
          hidden_culprits(report_.order, test_case_, recording_, options_, counts.unjudged > 0);
      if (report_.culprits.empty()) return;
      report_.faults.emplace_back("the rest of the function hides an op that is wrong");
      return;
    }

    const CulpritSearch search(report_.order, recording_, options_);
    report_.culprits = search.culprits;
    // Two kinks can cancel in the function but not in its backward, as in relu(x) - relu(-x). Such
    // failures count as kinks if no op is wrong and each failing input feeds an op that is at a
    // kink.
    const bool excused = outcome.fails_only_here && search.culprits.empty() &&
                         std::ranges::all_of(outcome.entries, [&](const JacobianEntry& entry) {
                           return search.leads_to_kink(test_case_, entry.input, entry.real);
                         });
    if (excused) report_.kinks += counts.failed;
    if (report_.kinks > 0) note_kinks(search.at_kinks);
    if (!outcome.is_right() && !excused) {
      report_failures(outcome);
    } else if (report_.faults.empty() && !search.culprits.empty()) {
      report_.faults.emplace_back("the kink hides an op that is wrong");
    }
  }

  void note_kinks(const std::vector<std::string>& ops) {
    std::string names;
    for (const std::string& op : ops) names += (names.empty() ? " of " : " and ") + op;
    report_.notes.push_back(
        fmt::format("the point is at a kink{}, so {} of the derivatives had to be checked close by",
                    names, report_.kinks));
  }

  void report_failures(const Outcome& outcome) {
    report_.failed = outcome.counts.failed;
    report_.worst = outcome.worst;
    if (report_.culprits.empty()) {
      report_.hints = outcome.hints;
      const JacobianEntry& worst = outcome.entries.front();
      if (!recording_.calls.empty() && !worst.numerical.admits(worst.analytical)) {
        report_.hints.emplace_back(
            "each op on the tape is right by itself, so look for a value that leaves the tape, "
            "through detach(), NoGrad, item() or a pointer, and for hooks");
      }
    }
    if (outcome.fails_only_here) {
      report_.hints.emplace_back(
          "the gradient is right close by, so the fault is in a special case");
    }
  }

  const TestCase& test_case_;
  const GradcheckOptions& options_;
  Recording recording_;
  GradcheckReport report_;
};

}  // namespace

GradcheckReport check(int order, const TestCase& test_case, const GradcheckOptions& options,
                      bool has_all_leaves) {
  check_arguments(order == 1 ? "gradcheck" : "gradgradcheck", test_case.point, options);
  const uint64_t seed = test_case.random_state.seed;
  const InferenceMode recording(false);
  DType given = float64;
  for (const Tensor& input : test_case.point) {
    if (has_derivatives(input)) given = coarser(given, input.dtype());
  }

  // Try float64 first. If the function throws, fall back to float32, and then to the dtype of its
  // inputs.
  std::string refusal;
  for (DType dtype = float64;; dtype = dtype == float64 ? float32 : given) {
    TestCase widened = test_case;
    widened.point = widened_to(dtype, test_case.point);
    try {
      GradcheckReport report = Check(order, widened, options).run(has_all_leaves);
      if (!refusal.empty()) report.notes.push_back(refusal);
      if (!report) report.notes.push_back(fmt::format("the random seed is {}", seed));
      return report;
    } catch (const std::exception& error) {
      if (dtype == given) throw;
      refusal = fmt::format("in {} it throws \"{}\"", brief(dtype), last_line_of(error));
    }
  }
}

}  // namespace retape::detail
