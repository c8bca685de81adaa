#include "gradcheck/op_run.h"

#include <algorithm>

namespace retape::detail {
namespace {

Reals all_values(const Tensor& tensor) {
  return to_reals(has_derivatives(tensor) ? tensor : tensor.cpu().to(float64));
}

}  // namespace

OpRun::OpRun(const TestCase& test_case, const Tensors& inputs, bool create_graph)
    : OpRun(test_case, test_case.call(inputs), inputs, create_graph) {}

OpRun::OpRun(TestCase test_case, Tensors results, const Tensors& inputs, bool create_graph)
    : outputs(std::move(results)), test_case_(std::move(test_case)), create_graph_(create_graph) {
  test_case_.point = inputs;
  differentiate(inputs, [](Reals& /*weights*/) {});
}

void OpRun::differentiate(const Tensors& inputs, FunctionRef<void(Reals&)> adjust) {
  Generator generator(5);
  autograd::GradOptions options{.create_graph = create_graph_, .materialize_grads = true};
  for (const Tensor& output : outputs) {
    // Weights are generated for every output, so that each output gets the same ones regardless of
    // which others require grad.
    Reals weights = random_weights(real_count(output), generator);
    adjust(weights);
    if (wants_grad(output)) options.grad_outputs.push_back(from_reals(weights, output));
  }
  const Tensors roots = requiring_grad(outputs);
  const Tensors found = autograd::grad(roots, requiring_grad(inputs), options);
  grads.assign(inputs.size(), {});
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
  return OpRun(test_case, std::move(results), inputs, false);
}

double OpRun::sensitivity(Role role, size_t k, double share) const {
  Generator generator(10);
  const auto shake = [&](Reals& reals) {
    const Reals shares = random_weights(std::ssize(reals), generator);
    for (size_t x = 0; x < reals.size(); ++x) reals[x] *= 1 + share * shares[x];
  };
  const Reals own = to_reals(tensors(role)[k]);
  const Tensors& inputs = test_case_.point;
  const Tensors moved = requiring_grad(inputs);
  const Tensors originals = leaf_copies(moved);
  double widest = 0;
  for (int trial = 0; trial < 8; ++trial) {
    // The inputs themselves are changed, since a copy would lose what lies between their elements.
    for (const Tensor& input : moved) {
      Reals reals = to_reals(input);
      shake(reals);
      write_reals(reals, input);
    }
    completes([&] {
      OpRun shaken = *this;
      shaken.outputs = test_case_.call(inputs);
      shaken.differentiate(inputs, shake);
      Reals change = to_reals(shaken.tensors(role).at(k));
      if (change.size() != own.size()) return;
      for (size_t x = 0; x < own.size(); ++x) change[x] -= own[x];
      widest = std::max(widest, largest_magnitude(change));
    });
    for (size_t i = 0; i < moved.size(); ++i) moved[i].detach().copy_(originals[i].detach());
  }
  return widest;
}

std::string OpRun::difference_in(Role role, const OpRun& expected, double share) const {
  const Tensors& ours = tensors(role);
  const Tensors& theirs = expected.tensors(role);
  if (ours.size() != theirs.size()) {
    return fmt::format("there are {} outputs instead of {}", ours.size(), theirs.size());
  }
  for (size_t k = 0; k < ours.size(); ++k) {
    const GradcheckElement whole{.role = role, .tensor = static_cast<int64_t>(k)};
    if (ours[k].defined() != theirs[k].defined()) return fmt::format("{} comes and goes", whole);
    if (!ours[k].defined()) continue;
    if (ours[k].shape() != theirs[k].shape() || ours[k].is_complex() != theirs[k].is_complex()) {
      return fmt::format("{} is {} {} instead of {} {}", whole, brief(ours[k].dtype()),
                         brief(ours[k].shape()), brief(theirs[k].dtype()),
                         brief(theirs[k].shape()));
    }
    const Reals got = all_values(ours[k]);
    const Reals wanted = all_values(theirs[k]);
    const double size = largest_magnitude(wanted);
    int64_t x = worst_difference(got, wanted, has_derivatives(ours[k]) ? share * size : 0);
    if (x >= 0 && has_derivatives(ours[k])) {
      const double allowed = expected.sensitivity(role, k, share);
      // A result that should cancel to zero is all noise, which changes by its own size.
      const double noise = 8 * std::max(allowed, sensitivity(role, k, share));
      const bool is_noise = std::max(size, largest_magnitude(got)) <= noise;
      x = worst_difference(got, wanted, is_noise ? 2 * noise : share * size + allowed);
    }
    if (x < 0) continue;
    GradcheckElement element = locate_real(ours[k], x);
    element.role = role;
    element.tensor = whole.tensor;
    return fmt::format("{} is {:.9g} instead of {:.9g}", element, got[x], wanted[x]);
  }
  return "";
}

std::string OpRun::difference_from(const OpRun& expected, double share) const {
  const std::string found = difference_in(Role::output, expected, share);
  return found.empty() ? difference_in(Role::input_grad, expected, share) : found;
}

}  // namespace retape::detail
