#include "gradcheck/probe.h"

#include <algorithm>

namespace retape::detail {

Probe::Probe(TestCase checked, Precision steps)
    : test_case(std::move(checked)),
      precision(std::move(steps)),
      input_reals_(test_case.point.size()),
      arguments_(leaf_copies(test_case.point)),
      outputs_(test_case.call(arguments_)),
      values_(to_reals(outputs_)) {
  for (size_t i = 0; i < test_case.point.size(); ++i) {
    if (!wants_grad(test_case.point[i]) || test_case.point[i].numel() == 0) continue;
    inputs_.push_back(i);
    input_reals_[i] = to_reals(test_case.point[i]);
  }
  Generator generator;
  double scale = 0;
  for (const Reals& gradient : gradients(output_weights(generator))) {
    scale = std::max(scale, largest_magnitude(gradient));
  }
  precision.scale_atol_to(scale);
}

Tensors Probe::seeds_of(const Reals& weights) const {
  Tensors seeds(outputs_.size());
  std::span<const double> rest = weights;
  for (size_t k = 0; k < outputs_.size(); ++k) {
    const std::span<const double> own = rest.first(real_count(outputs_[k]));
    rest = rest.subspan(own.size());
    if (wants_grad(outputs_[k]) && std::ranges::any_of(own, [](double w) { return w != 0; })) {
      seeds[k] = from_reals(own, outputs_[k]);
    }
  }
  return seeds;
}

std::vector<Reals> Probe::gradients(const Tensors& seeds) const {
  Tensors roots;
  autograd::GradOptions options{.retain_graph = true, .allow_unused = true};
  for (size_t k = 0; k < outputs_.size(); ++k) {
    if (!seeds[k].defined()) continue;
    roots.push_back(outputs_[k]);
    options.grad_outputs.push_back(seeds[k]);
  }
  Tensors leaves;
  for (const size_t i : inputs_) leaves.push_back(arguments_[i]);
  if (test_case.before_backward) test_case.before_backward(arguments_);
  const Tensors grads = autograd::grad(roots, leaves, options);

  std::vector<Reals> by_input(arguments_.size());
  for (size_t n = 0; n < inputs_.size(); ++n) {
    by_input[inputs_[n]] = grads[n].defined() ? to_reals(grads[n]) : Reals(real_count(leaves[n]));
  }
  return by_input;
}

double Probe::derivative(size_t i, int64_t x, int64_t y) const {
  Reals unit(value_count());
  unit[y] = 1;
  return gradients(unit)[i][x];
}

Reals Probe::output_weights(Generator& generator) const {
  Reals weights = random_weights(value_count(), generator);
  for (size_t y = 0; y < weights.size(); ++y) {
    if (std::isinf(values_[y])) weights[y] = 0;
  }
  return weights;
}

Reals Probe::values_with(size_t i, const Reals& reals) const {
  // Each call gets its own copies, since it may write to those that require no grad.
  const Tensors arguments = leaf_copies(test_case.point);
  arguments[i].detach().copy_(from_reals(reals, arguments[i]));
  const Tensors outputs = test_case.call(arguments);
  RETAPE_CHECK(std::ranges::equal(outputs, outputs_, {}, real_count, real_count), ShapeError,
               "gradcheck: a small change in input {} changes the size of the outputs, so they "
               "have no derivative here; check at another point",
               i);
  return to_reals(outputs);
}

Reals Probe::slopes_along(size_t i, const Reals& direction, double step) const {
  const auto moved_by = [&](double distance) {
    Reals reals = input(i);
    for (size_t x = 0; x < reals.size(); ++x) reals[x] += distance * direction[x];
    return values_with(i, reals);
  };
  Reals slopes = moved_by(step);
  const Reals below = moved_by(-step);
  for (size_t y = 0; y < slopes.size(); ++y) {
    slopes[y] = difference(slopes[y], below[y]) / (2 * step);
  }
  return slopes;
}

}  // namespace retape::detail
