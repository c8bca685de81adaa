#include "gradcheck/causes.h"

#include <algorithm>

namespace retape::detail {
namespace {

constexpr int64_t sample_size = 12;

/// The gradient of one input for random output weights. Backward gives all of it, and finite
/// differences give a few sampled elements to compare with.
class Sample {
 public:
  Sample(const Probe& probe, const JacobianEntry& entry) : probe_(probe), input_(entry.input) {
    Generator generator(3);
    weights_ = Noise(probe).balanced_weights(generator);
    analytical_ = probe.gradients(weights_)[input_];
    const int64_t count = std::ssize(analytical_);
    places_ = {entry.real};
    const Tensor others = randperm(count, {.generator = &generator, .device = "cpu"});
    for (const int64_t x : others.slice(0, 0, sample_size).to_vector<int64_t>()) {
      places_.push_back(x);
    }
    for (const int64_t x : places_) {
      Ladder ladder(probe, input_, x);
      double slope = 0;
      double rounding = 0;
      for (int64_t y = 0; y < probe.value_count(); ++y) {
        if (weights_[y] == 0) continue;
        slope += weights_[y] * ladder.at(entry.rung).central(y);
        rounding += std::abs(weights_[y]) * ladder.rounding_error(entry.rung, y, 0);
      }
      numerical_.push_back({slope, probe.precision.rtol * std::abs(slope) + 16 * rounding});
    }
  }

  bool is_missing() const {
    return std::ranges::count(analytical_, 0.0) == std::ssize(analytical_);
  }

  /// The ratio of the analytical to the numerical gradient, or NaN unless it is the same at every
  /// sampled element.
  double factor() const {
    const double ratio = analytical_[places_[0]] / numerical_[0].value;
    return explains([&](int64_t x) { return analytical_[x] / ratio; }) ? ratio : NAN;
  }

  /// Whether the gradient of a matrix has its elements in the order of the transpose.
  bool is_transposed() const {
    const Tensor& input = probe_.test_case.point[input_];
    if (input.dim() < 2 || input.is_complex()) return false;
    const int64_t rows = input.size(-2);
    const int64_t columns = input.size(-1);
    return explains([&](int64_t x) {
      const int64_t within = x % (rows * columns);
      return analytical_[x - within + within % columns * rows + within / columns];
    });
  }

  /// Whether backward multiplies by the Jacobian, and not by its transpose.
  bool runs_forwards() const {
    if (weights_.size() != analytical_.size()) return false;
    const Precision& precision = probe_.precision;
    Generator generator(3);
    const Reals direction = probe_.output_weights(generator);
    const double step = precision.eps.value_or(precision.first_step * probe_.reach(input_, 0));
    const Reals product = probe_.slopes_along(input_, direction, step);
    return worst_difference(probe_.gradients(direction)[input_], product,
                            precision.rtol * largest_magnitude(product)) < 0;
  }

 private:
  bool explains(FunctionRef<double(int64_t)> corrected) const {
    for (size_t n = 0; n < places_.size(); ++n) {
      if (!numerical_[n].admits(corrected(places_[n]))) return false;
    }
    return true;
  }

  const Probe& probe_;
  size_t input_;
  Reals weights_;
  Reals analytical_;
  std::vector<int64_t> places_;
  std::vector<Estimate> numerical_;
};

std::string cause_of(const Probe& probe, const JacobianEntry& entry) {
  const std::string gradient =
      fmt::format("the gradient of {}", probe.test_case.whole_input(entry.input));

  if (std::isnan(probe.values()[entry.output])) return "the output itself is NaN at this point";
  if (!std::isfinite(entry.numerical.value)) {
    return "the point is at the edge of the function's domain";
  }
  if (!std::isfinite(entry.analytical)) {
    return gradient +
           " is not finite: look for 0 / 0 or 0 * inf, also in a branch that where() drops";
  }
  if (entry.numerical.admits(entry.analytical)) {
    return fmt::format(
        "the difference is only accurate to about {:.2g}, so the given tolerance may be too tight",
        entry.numerical.error);
  }
  const Sample sample(probe, entry);
  if (sample.is_missing()) return gradient + " is missing: backward gives none, or only zeros";
  const double factor = sample.factor();
  if (std::abs(factor + 1) <= probe.precision.usual_rtol) return gradient + " has the wrong sign";
  if (std::isfinite(factor) && std::abs(factor - 1) > probe.precision.rtol) {
    return fmt::format("{} is off by a constant factor: it is {:.4g} times what it should be",
                       gradient, factor);
  }
  if (sample.is_transposed()) return gradient + " is transposed";
  if (!sample.runs_forwards()) return "";
  return probe.test_case.point[entry.input].is_complex()
             ? gradient + " lacks a conjugate: multiply by conj() of the derivative"
             : gradient +
                   " comes from the transposed Jacobian: look for a missing t(), or an "
                   "index map that is not inverted";
}

}  // namespace

std::vector<std::string> likely_causes(const Probe& probe, const JacobianEntry& entry) {
  std::vector<std::string> causes;
  if (std::string cause = cause_of(probe, entry); !cause.empty())
    causes.push_back(std::move(cause));
  const int64_t k = probe.test_case.output_element(probe.outputs(), entry.output).tensor;
  if (!probe.outputs()[k].requires_grad()) {
    causes.emplace_back(
        "the differentiated tensor has no history: look for detach() or NoGrad on the way to it");
  }
  return causes;
}

}  // namespace retape::detail
