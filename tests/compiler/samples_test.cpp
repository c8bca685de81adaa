// Runs every op's samples as compiled functions.

#include "ops/samples/samples.h"

#include <algorithm>
#include <set>

#include "compiler/replayed.h"

namespace retape::testing {
namespace {

using Tensors = std::vector<Tensor>;

/// Other elements at another place in their storage at each call, so that a stale replay would
/// show.
Tensors inputs_of(const Sample& sample, int call) {
  Tensors inputs;
  for (const Tensor& input : sample.inputs) {
    const Tensor storage = input.new_empty({input.numel() + 2 * call});
    const Tensor copy = storage.as_strided(input.shape(), empty_like(input).stride(), 2 * call)
                            .detach()
                            .copy_(input);
    if (is_inexact(copy.dtype()) && call > 0 && copy.numel() > 0) copy.mul_(1 - call / 1024.0);
    inputs.push_back(copy.requires_grad_(is_inexact(copy.dtype())));
  }
  return inputs;
}

/// The results, then the inputs' gradients for a fixed weighting of them.
Tensors with_gradients(Tensors results, const Tensors& inputs) {
  Tensors outputs;
  Tensors weights;
  for (Tensor& result : results) {
    if (!result.requires_grad()) continue;
    weights.push_back(sin(1 + arange(result.numel())).view(result.shape()).type_as(result));
    outputs.push_back(std::exchange(result, result.detach()));
  }
  Tensors leaves;
  std::ranges::copy_if(inputs, std::back_inserter(leaves), &Tensor::requires_grad);
  if (outputs.empty() || leaves.empty()) return results;
  for (const Tensor& grad :
       autograd::grad(outputs, leaves, {.grad_outputs = weights, .materialize_grads = true})) {
    results.push_back(grad);
  }
  return results;
}

Tensors eagerly(const Sample& sample, const Tensors& inputs) {
  return with_gradients(sample.unseeded(inputs), inputs);
}

/// In some form or in its backward, each of these has a size or a branch that depends on data.
constexpr const char* steered_by_data =
    "allclose bincount cholesky_inverse cholesky_solve eig eigh equal index lstsq masked_select "
    "matrix_exp nonzero "
    "one_hot repeat_interleave solve_triangular svd triangular_solve unique unique_consecutive ";

/// Compiles `function` for each sample, and gives each call's results and inputs to `finish`.
/// Returns the ops that were not replayed.
std::string ops_left_eager(Tensors (*function)(const Sample&, const Tensors&),
                           Tensors (*finish)(Tensors, const Tensors&)) {
  const OnHost on_host;
  std::set<std::string> ops;
  for (const auto& [op, sample] : all_samples()) {
    INFO(op, ": ", std::string(sample.text));
    const auto compiled = compile(function);
    for (int call = 0; call < 3; ++call) {
      manual_seed(call);
      const Tensors expected = eagerly(sample, inputs_of(sample, call));
      manual_seed(call);
      const Tensors inputs = inputs_of(sample, call);
      const Tensors actual = finish(compiled(sample, inputs), inputs);
      REQUIRE_EQ(actual.size(), expected.size());
      for (size_t i = 0; i < actual.size(); ++i) CHECK_SAME(actual[i], expected[i]);
    }
    if (compiled.report().replayed_calls == 0) ops.insert(op);
  }
  std::string names;
  for (const std::string& op : ops) names += op + ' ';
  return names;
}

TEST_CASE("every sample and its backward give eager's bits inside a compiled function") {
  const auto as_they_are = [](Tensors results, const Tensors& /*inputs*/) { return results; };
  CHECK_EQ(ops_left_eager(eagerly, as_they_are), std::string(steered_by_data));
}

TEST_CASE("every sample gives eager's bits through the backward of a compiled function") {
  const auto forward = [](const Sample& sample, const Tensors& inputs) {
    return sample.unseeded(inputs);
  };
  // A compiled backward cannot start again eagerly if a factorisation in it fails.
  std::string expected = steered_by_data;
  expected.insert(expected.find("eig "), "cofactor_change ");
  expected.insert(expected.find("equal"), "eigvals ");
  CHECK_EQ(ops_left_eager(forward, with_gradients), expected);
}

}  // namespace
}  // namespace retape::testing
