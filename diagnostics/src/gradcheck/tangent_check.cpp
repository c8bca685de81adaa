#include "gradcheck/tangent_check.h"

#include <algorithm>
#include <cmath>

#include "gradcheck/reals.h"
#include "retape/func/detail/flat.h"
#include "retape/tensor.h"

namespace retape::detail {
namespace {

/// The derivative of a weighted sum of one output in one direction, computed in both modes.
struct Slope {
  double forward = 0;
  double reverse = 0;
  double size = 0;  ///< the sum of the magnitudes of all terms of both

  double gap() const { return forward - reverse; }

  void add(double& sum, const Reals& a, const Reals& b) {
    for (size_t x = 0; x < std::min(a.size(), b.size()); ++x) {
      sum += a[x] * b[x];
      size += std::abs(a[x] * b[x]);
    }
  }
};

/// One for each output, in a direction that moves the inputs at `moved`. The point, the direction
/// and the weights are the same in each trial, but for a random change of about `shake`.
std::vector<Slope> slopes_of(const TestCase& test_case, const std::vector<size_t>& moved,
                             double shake, uint64_t trial) {
  Generator same(7);
  Generator other(trial);
  const auto shaken = [&](Reals reals) {
    const Reals shares = random_weights(std::ssize(reals), other);
    for (size_t x = 0; x < reals.size(); ++x) reals[x] *= 1 + shake * shares[x];
    return reals;
  };
  const Tensors inputs = leaf_copies(test_case.point);
  Tensors chosen;
  Tensors directions;
  for (const size_t i : moved) {
    const Reals point = to_reals(inputs[i]);
    write_reals(shaken(point), inputs[i]);
    Reals steps = shaken(random_weights(std::ssize(point), same));
    const double unit = largest_magnitude(point);
    for (double& step : steps) step *= unit > 0 ? unit : 1;
    chosen.push_back(inputs[i]);
    directions.push_back(from_reals(steps, inputs[i]));
  }
  const auto call_with = [&](const Tensors& replaced) {
    Tensors arguments = leaf_copies(inputs);
    for (size_t n = 0; n < moved.size(); ++n) arguments[moved[n]] = replaced[n];
    return test_case.call(arguments);
  };
  const Tensors tangents = tangents_on_tape(call_with, chosen, directions);

  const Tensors outputs = call_with(chosen);
  std::vector<Slope> slopes(outputs.size());
  for (size_t k = 0; k < outputs.size(); ++k) {
    if (!wants_grad(outputs[k])) continue;
    const Tensor weights =
        from_reals(shaken(random_weights(real_count(outputs[k]), same)), outputs[k]);
    const Tensors grads =
        autograd::grad({outputs[k]}, chosen,
                       {.grad_outputs = {weights}, .retain_graph = true, .allow_unused = true});
    Slope& slope = slopes[k];
    slope.add(slope.forward, to_reals(weights), to_reals(tangents.at(k)));
    for (size_t n = 0; n < moved.size(); ++n) {
      slope.add(slope.reverse, to_reals(directions[n]), to_reals(grads[n]));
    }
  }
  return slopes;
}

std::string check_direction(const TestCase& test_case, const std::vector<size_t>& moved,
                            double share) {
  const std::vector<Slope> slopes = slopes_of(test_case, moved, 0, 0);
  for (size_t k = 0; k < slopes.size(); ++k) {
    const Slope& slope = slopes[k];
    if (!std::isfinite(slope.reverse)) continue;
    if (std::isfinite(slope.forward)) {
      if (std::abs(slope.gap()) <= share * slope.size) continue;
      // A gap that is only rounding changes by its own size when the numbers change a little.
      double change = 0;
      for (uint64_t trial = 1; trial <= 8; ++trial) {
        completes([&] {
          const double gap = slopes_of(test_case, moved, share, trial).at(k).gap();
          change = std::max(change, std::abs(gap - slope.gap()));
        });
      }
      if (std::abs(slope.gap()) <= 2 * change) continue;
    }
    const bool is_of_backward = test_case.forward_inputs >= 0;
    const GradcheckElement output{.role = is_of_backward ? GradcheckElement::Role::input_grad
                                                         : GradcheckElement::Role::output,
                                  .tensor = static_cast<int64_t>(k)};
    return fmt::format(
        "the tangent of {} disagrees with the backward: in a random direction of {}, a weighted "
        "sum of it has the slope {:.6g} instead of {:.6g}",
        output, moved.size() == 1 ? to_string(test_case.whole_input(moved[0])) : "all inputs",
        slope.forward, slope.reverse);
  }
  return "";
}

}  // namespace

std::string check_tangents(const TestCase& test_case, double share) {
  std::vector<size_t> all;
  for (size_t i = 0; i < test_case.point.size(); ++i) {
    if (!wants_grad(test_case.point[i])) continue;
    all.push_back(i);
    if (std::string fault = check_direction(test_case, {i}, share); !fault.empty()) return fault;
  }
  return all.size() > 1 ? check_direction(test_case, all, share) : "";
}

}  // namespace retape::detail
