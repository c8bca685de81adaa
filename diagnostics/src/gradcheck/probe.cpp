#include "gradcheck/probe.h"

#include <algorithm>
#include <chrono>

namespace retape::detail {
namespace {

bool has_size(double real, const Precision& precision) {
  return std::abs(real) >= precision.least_normal && std::isfinite(real);
}

double seconds_for(FunctionRef<void()> work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median_size(const Reals& reals, const Precision& precision) {
  Reals sizes;
  for (const double real : reals) {
    if (has_size(real, precision)) sizes.push_back(std::abs(real));
  }
  if (sizes.empty()) return 0;
  const auto middle = sizes.begin() + (std::ssize(sizes) - 1) / 2;
  std::ranges::nth_element(sizes, middle);
  return *middle;
}

}  // namespace

Probe::Probe(TestCase checked, const Precision& steps)
    : test_case(std::move(checked)),
      precision(steps),
      input_reals_(test_case.point.size()),
      typical_sizes_(test_case.point.size()),
      costly_sizes_(test_case.point.size(), INFINITY),
      arguments_(leaf_copies(test_case.point)),
      outputs_(test_case.call(arguments_)),
      values_(to_reals(outputs_)) {
  for (size_t i = 0; i < test_case.point.size(); ++i) {
    if (!wants_grad(test_case.point[i]) || test_case.point[i].numel() == 0) continue;
    inputs_.push_back(i);
    input_reals_[i] = to_reals(test_case.point[i]);
  }
}

double Probe::size(size_t i, int64_t x) const {
  return has_size(input(i)[x], precision) ? std::abs(input(i)[x]) : typical_size(i);
}

double Probe::typical_size(size_t i) const {
  double& known = typical_sizes_[i];
  if (known == 0) known = median_size(input(i), precision);
  if (known == 0) known = precision.eps ? 1 : size_by_response(i);
  return known;
}

// Starting from one, this is the first size at which most outputs move in proportion to the step.
double Probe::size_by_response(size_t i) const {
  Generator generator(11);
  const Reals direction = random_weights(std::ssize(input(i)), generator);
  const auto moved_by = [&](double step) {
    Reals reals = input(i);
    for (size_t x = 0; x < reals.size(); ++x) reals[x] += step * direction[x];
    return values_or_nan(i, reals);
  };
  const double slack = std::min(64 * precision.first_step, 0.02);
  const double least = std::max(1 / widest_ratio, precision.least_normal / precision.first_step);
  for (int shrink = 0; std::ldexp(1.0, -shrink) > least; shrink += 8) {
    const double size = std::ldexp(1.0, -shrink);
    const Reals whole = moved_by(size * precision.first_step);
    const Reals half = moved_by(size * precision.first_step / 2);
    int64_t moved = 0;
    int64_t straight = 0;
    for (size_t y = 0; y < values_.size(); ++y) {
      const double change = difference(whole[y], values_[y]);
      if (std::abs(change) <= 256 * precision.spacing_at(values_[y])) continue;
      ++moved;
      if (std::abs(2 * (half[y] - values_[y]) / change - 1) <= slack) ++straight;
    }
    if (moved == 0) break;
    if (2 * straight >= moved) return size;
  }
  return 1;
}

double Probe::farthest(size_t i, int64_t x) const {
  // Where there is room, a square of the moved number stays finite.
  const double roomy = std::max(std::sqrt(precision.largest) / 16, 0x1p32 * reach(i, x));
  return std::min({widest_ratio * reach(i, x), roomy, precision.largest / 16});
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

Tensors Probe::point_moved(FunctionRef<double(size_t, int64_t)> shift) const {
  Tensors point = leaf_copies(test_case.point);
  for (const size_t i : inputs_) {
    Reals reals = input(i);
    for (int64_t x = 0; x < std::ssize(reals); ++x) reals[x] += shift(i, x);
    write_reals(reals, point[i]);
  }
  return point;
}

Tensors Probe::point_shaken(double share, bool by_reach, Generator& generator) const {
  std::vector<Reals> weights(test_case.point.size());
  for (const size_t i : inputs_) weights[i] = random_weights(std::ssize(input(i)), generator);
  return point_moved([&](size_t i, int64_t x) {
    return share * weights[i][x] * (by_reach ? reach(i, x) : size(i, x));
  });
}

std::unique_ptr<Probe> Probe::at(Tensors point) const {
  TestCase moved = test_case;
  moved.point = std::move(point);
  return std::make_unique<Probe>(std::move(moved), precision);
}

Reals Probe::values_at(const Tensors& arguments) const {
  Tensors outputs;
  const double seconds = seconds_for([&] { outputs = test_case.call(arguments); });
  usual_seconds_ = std::min(usual_seconds_, seconds);
  RETAPE_CHECK(std::ranges::equal(outputs, outputs_, {}, real_count, real_count), ShapeError,
               "gradcheck: a small change in an input changes the size of the outputs, so they "
               "have no derivative here; check at another point");
  return to_reals(outputs);
}

Reals Probe::values_with(size_t i, const Reals& reals) const {
  // Each call gets its own copies, since it may write to them.
  const Tensors arguments = leaf_copies(test_case.point);
  write_reals(reals, arguments[i]);
  return values_at(arguments);
}

Reals Probe::values_or_nan(size_t i, const Reals& reals) const {
  Reals values(values_.size(), NAN);
  const double magnitude = largest_magnitude(reals);
  if (magnitude > costly_sizes_[i]) return values;
  const auto is_slower_than = [&](double usual) {
    const double seconds = seconds_for([&] { completes([&] { values = values_with(i, reals); }); });
    return seconds > 16 * usual + 0.002;
  };
  if (!is_slower_than(usual_seconds_) || magnitude <= 2 * largest_magnitude(input(i)))
    return values;
  // A second run, beside one at the point, tells the function's own cost from a busy machine's.
  if (is_slower_than(seconds_for([&] { values_with(i, input(i)); }))) costly_sizes_[i] = magnitude;
  return values;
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
