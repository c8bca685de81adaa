// An op may be wrong alone and still right where it is used, as one for symmetric matrices is. So
// its fault counts only if the rest of the function hides it.

#include "gradcheck/hidden_ops.h"

#include <algorithm>

#include "gradcheck/culprits.h"
#include "gradcheck/outcome.h"
#include "retape/autograd/history.h"
#include "retape/ops/interceptor.h"

namespace retape::detail {
namespace {

/// Scales the gradient that one call of an op gives to one input.
class PlantedFault final : public Interceptor {
 public:
  PlantedFault(const RecordedCall& call, size_t input) : call_(call), input_(input) {}

  TensorList forward(const OpCall& call) override {
    const bool is_the_call = &call.op == call_.op && ++count_ == call_.number;
    TensorList results = call.run(call.inputs);
    const auto* recorded = std::ranges::find_if(results, wants_grad);
    if (is_the_call && recorded != results.end()) node_ = edge_of(*recorded).node;
    return results;
  }

  TensorList backward(const OpInfo& /*op*/, const Context& context,
                      FunctionRef<TensorList()> run) override {
    TensorList grads = run();
    if (&context.node() != node_.get()) return grads;
    // A position past the inputs is one of gradgradcheck's output gradients, which feed them all.
    const auto input = static_cast<int64_t>(input_);
    for (int64_t i = 0; i < grads.size(); ++i) {
      if (grads[i].defined() && (i == input || input >= grads.size())) grads[i] = grads[i] * factor;
    }
    return grads;
  }

  double factor = 1;

 private:
  const RecordedCall& call_;
  size_t input_;
  int64_t count_ = 0;
  Ref<autograd::Node> node_;
};

/// Whether an error as large as the op's own would take some gradient of the whole out of its
/// tolerance.
bool would_show(const TestCase& test_case, const Precision& precision, const RecordedCall& call,
                const JacobianEntry& error) {
  PlantedFault fault(call, error.input);
  const InterceptorScope scope(fault);
  const Probe probe(test_case, precision);
  Generator generator(9);
  const Reals weights = probe.output_weights(generator);
  const std::vector<Reals> plain = probe.gradients(weights);
  const double larger = std::max(std::abs(error.analytical), std::abs(error.numerical.value));
  fault.factor = 1 + std::abs(error.analytical - error.numerical.value) / larger;
  if (!std::isfinite(fault.factor)) return false;
  const std::vector<Reals> faulty = probe.gradients(weights);
  return std::ranges::any_of(probe.inputs(), [&](size_t i) {
    const double rounding = 256 * precision.spacing_at(largest_magnitude(plain[i]));
    const double atol = precision.atol.value_or(0) + rounding;
    return worst_difference(faulty[i], plain[i], atol, 4 * precision.rtol) >= 0;
  });
}

}  // namespace

std::vector<GradcheckCulprit> hidden_culprits(int order, const TestCase& test_case,
                                              const Recording& recording,
                                              const GradcheckOptions& options, bool has_gaps) {
  std::vector<GradcheckCulprit> culprits;
  if (recording.calls.size() == 1) return culprits;
  for (const RecordedCall& call : recording.calls) {
    if (call.built_in || is_among(call, culprits)) continue;
    completes([&] {
      const Outcome outcome(probe_for(order, call.isolated, {call.precision, options}), true);
      if (outcome.is_right()) return;
      const Precision whole(recording.precision, options);
      if (!has_gaps && would_show(test_case, whole, call, outcome.entries.front())) return;
      culprits.push_back(call.as_culprit());
      culprits.back().finding = to_string(outcome.worst.front());
      culprits.back().hints = outcome.hints;
    });
  }
  return culprits;
}

}  // namespace retape::detail
