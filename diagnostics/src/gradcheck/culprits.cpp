#include "gradcheck/culprits.h"

#include <algorithm>

#include "gradcheck/outcome.h"
#include "gradcheck/rules.h"

namespace retape::detail {
namespace {

/// Whether a tiny change in its input, in one direction or the other, changes the op's choice.
bool is_tied(const RecordedCall& choice) {
  const Tensor x = choice.isolated.point[0].detach();
  Generator generator;
  const Tensor size = x.abs().nan_to_num({.posinf = 0});
  const Tensor change = from_reals(random_weights(real_count(x), generator), x) *
                        where(size == 0, size.amax() + (size.amax() == 0), size) *
                        Precision(to_real(choice.precision), {}).first_step;
  return !choice.isolated.call({x + change})
              .back()
              .equal(choice.isolated.call({x - change}).back());
}

}  // namespace

bool is_among(const RecordedCall& call, const std::vector<GradcheckCulprit>& culprits) {
  return std::ranges::count(culprits, call.op->name, &GradcheckCulprit::op) > 0;
}

Probe probe_for(int order, const TestCase& test_case, const Precision& precision) {
  return {order == 1 ? test_case : backward_of(test_case), precision};
}

std::vector<GradcheckCulprit> ops_with_layout_faults(const Recording& recording,
                                                     const GradcheckOptions& options) {
  std::vector<GradcheckCulprit> culprits;
  for (const RecordedCall& call : recording.calls) {
    if (call.built_in || is_among(call, culprits)) continue;
    completes([&] {
      GradcheckCulprit culprit = call.as_culprit();
      culprit.finding = check_gradient_layouts(Probe(call.isolated, {call.precision, options}));
      if (!culprit.finding.empty()) culprits.push_back(std::move(culprit));
    });
  }
  return culprits;
}

CulpritSearch::CulpritSearch(int order, const Recording& recording, const GradcheckOptions& options)
    : recording_(recording) {
  const auto examine = [&](const RecordedCall& call, int in_order) {
    const Probe probe = probe_for(in_order, call.isolated, {call.precision, options});
    GradcheckCulprit culprit = call.as_culprit();
    if (const std::string fault = check_repeatable(probe); !fault.empty()) {
      culprit.finding = "it is not deterministic: " + fault;
    } else if (const Outcome outcome(probe, true); !outcome.is_right()) {
      culprit.finding = to_string(outcome.worst.front());
      culprit.hints = outcome.hints;
    } else if (outcome.counts.kinks > 0) {
      note_kink(call);
    }
    if (std::string fault = check_linear(probe); !fault.empty()) {
      if (culprit.finding.empty()) {
        culprit.finding = std::move(fault);
      } else {
        culprit.hints.push_back(std::move(fault));
      }
    }
    if (!culprit.finding.empty()) culprits.push_back(std::move(culprit));
  };

  for (const RecordedCall& choice : recording.choices) {
    completes([&] {
      if (is_tied(choice)) note_kink(choice);
    });
  }

  // A wrong first derivative of one op shows in the second derivatives of a whole model. An op that
  // throws is passed over, since some cannot run on copies of their inputs, such as one that is
  // given a storage offset.
  for (const bool built_in : {false, true}) {
    for (int in_order = 1; in_order <= order && culprits.empty(); ++in_order) {
      for (const RecordedCall& call : recording.calls) {
        if (call.built_in != built_in || is_among(call, culprits)) continue;
        completes([&] { examine(call, in_order); });
      }
    }
  }
}

void CulpritSearch::note_kink(const RecordedCall& call) {
  kinked_calls_.push_back(&call);
  if (std::ranges::count(at_kinks, call.op->name) == 0) at_kinks.emplace_back(call.op->name);
}

bool CulpritSearch::leads_to_kink(const TestCase& test_case, size_t input, int64_t real) const {
  // The inputs past the point are gradgradcheck's output gradients, which no op of the forward
  // depends on.
  if (input >= test_case.point.size()) return false;
  const Probe probe(test_case, {recording_.precision, {}});
  TestCase moved = test_case;
  moved.point = probe.point_moved([&](size_t i, int64_t x) {
    return i == input && x == real ? probe.precision.first_step * probe.reach(i, x) : 0;
  });

  const Recording after(moved);
  const auto is_moved = [&](const RecordedCall& call) {
    return std::ranges::any_of(kinked_calls_, [&](const RecordedCall* before) {
      return before->op == call.op && before->number == call.number &&
             to_reals(before->isolated.point) != to_reals(call.isolated.point);
    });
  };
  return std::ranges::any_of(after.calls, is_moved) || std::ranges::any_of(after.choices, is_moved);
}

}  // namespace retape::detail
