#include "gradcheck/op_run.h"

namespace retape::detail {
namespace {

Reals all_values(const Tensor& tensor) {
  return to_reals(has_derivatives(tensor) ? tensor : tensor.cpu().to(float64));
}

std::string difference_in(const Tensors& actual, const Tensors& expected,
                          GradcheckElement::Role role, double share) {
  if (actual.size() != expected.size()) {
    return fmt::format("there are {} outputs instead of {}", actual.size(), expected.size());
  }
  for (size_t k = 0; k < actual.size(); ++k) {
    const GradcheckElement whole{.role = role, .tensor = static_cast<int64_t>(k)};
    if (actual[k].defined() != expected[k].defined())
      return fmt::format("{} comes and goes", whole);
    if (!actual[k].defined()) continue;
    if (actual[k].shape() != expected[k].shape() ||
        actual[k].is_complex() != expected[k].is_complex()) {
      return fmt::format("{} is {} {} instead of {} {}", whole, brief(actual[k].dtype()),
                         brief(actual[k].shape()), brief(expected[k].dtype()),
                         brief(expected[k].shape()));
    }
    const Reals got = all_values(actual[k]);
    const Reals wanted = all_values(expected[k]);
    // The scale has a floor, because a result that should cancel to zero is left with the rounding
    // error of terms near one.
    const double scale = std::max(largest_magnitude(wanted), 0.1);
    const int64_t x = worst_difference(got, wanted, has_derivatives(actual[k]) ? share * scale : 0);
    if (x < 0) continue;
    GradcheckElement element = locate_real(actual[k], x);
    element.role = role;
    element.tensor = whole.tensor;
    return fmt::format("{} is {:.9g} instead of {:.9g}", element, got[x], wanted[x]);
  }
  return "";
}

}  // namespace

OpRun::OpRun(const TestCase& test_case, const Tensors& inputs, bool create_graph)
    : OpRun(test_case.call(inputs), inputs, create_graph) {}

OpRun::OpRun(Tensors results, const Tensors& inputs, bool create_graph)
    : outputs(std::move(results)), grads(inputs.size()) {
  Generator generator(5);
  autograd::GradOptions options{.create_graph = create_graph, .materialize_grads = true};
  for (const Tensor& output : outputs) {
    // Weights are generated for every output, so that each output gets the same ones regardless of
    // which others require grad.
    const Reals weights = random_weights(real_count(output), generator);
    if (wants_grad(output)) options.grad_outputs.push_back(from_reals(weights, output));
  }
  const Tensors roots = requiring_grad(outputs);
  const Tensors found = autograd::grad(roots, requiring_grad(inputs), options);
  auto next = found.begin();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (wants_grad(inputs[i])) grads[i] = *next++;
  }
}

std::optional<OpRun> OpRun::unless_refused(const TestCase& test_case, const Tensors& inputs,
                                           std::string& refusal) {
  Tensors results;
  try {
    results = test_case.call(inputs);
    // A card reports a bad index only when it is waited for.
    for (const Tensor& input : inputs) {
      if (input.defined() && input.is_cuda()) cuda::synchronize(input.device().index());
    }
  } catch (const std::exception& error) {
    refusal = fmt::format("it throws \"{}\"", error.what());
    return std::nullopt;
  }
  return OpRun(std::move(results), inputs, false);
}

std::string OpRun::difference_from(const OpRun& expected, double share) const {
  using Role = GradcheckElement::Role;
  const std::string found = difference_in(outputs, expected.outputs, Role::output, share);
  return found.empty() ? difference_in(grads, expected.grads, Role::input_grad, share) : found;
}

}  // namespace retape::detail
