#include "gradcheck/noise.h"

#include <algorithm>
#include <array>

namespace retape::detail {
namespace {

constexpr int noise_points = 8;

/// The noise in values at equal steps. Each order of differences shrinks what is smooth in them and
/// about doubles the noise. Over so short a stretch, the third has usually left only noise.
double amplitude_in(std::array<double, noise_points> values) {
  double amplitude = 0;
  for (int order = 1; order < noise_points; ++order) {
    double largest = 0;
    for (int n = 0; n + order < noise_points; ++n) {
      values[n] = values[n + 1] - values[n];
      largest = std::max(largest, std::abs(values[n]));
    }
    const double scaled = std::ldexp(largest, 2 - order);
    if (order > 3 && scaled >= amplitude / 4) break;
    amplitude = scaled;
  }
  return std::isfinite(amplitude) ? amplitude : 0;
}

}  // namespace

// The points lie on one side, so a kink at the point is not taken for noise. Zeros stay, since
// nothing says how small a step from zero would be tiny.
Tensors Noise::point_at(int steps) {
  const Precision& precision = probe_.precision;
  if (step_.empty()) {
    step_.resize(probe_.test_case.point.size());
    Generator generator(6);
    const double share = std::pow(precision.rounding, 2.0 / 3);
    const double limit = precision.eps.value_or(INFINITY) / noise_points;
    for (const size_t i : probe_.inputs()) {
      step_[i] = random_weights(std::ssize(probe_.input(i)), generator);
      const DType dtype = probe_.test_case.point[i].dtype();
      for (size_t x = 0; x < step_[i].size(); ++x) {
        const double value = probe_.input(i)[x];
        const double step = std::clamp(share * value * std::abs(step_[i][x]), -limit, limit);
        step_[i][x] = std::isfinite(value) ? rounded_to(dtype, value - step) - value : 0;
      }
    }
  }
  return probe_.point_moved([&](size_t i, int64_t x) { return steps * step_[i][x]; });
}

void Noise::measure() {
  std::vector<Reals> samples;
  for (int steps = 1; steps <= noise_points; ++steps) {
    if (!completes([&] { samples.push_back(probe_.values_at(point_at(steps))); })) break;
  }
  amplitudes_.assign(probe_.value_count(), 0);
  moves_.assign(probe_.value_count(), false);
  if (samples.size() < noise_points) return;
  for (int64_t y = 0; y < probe_.value_count(); ++y) {
    std::array<double, noise_points> values{};
    for (size_t n = 0; n < values.size(); ++n) values[n] = samples[n][y];
    moves_[y] = std::ranges::count(values, values[0]) < noise_points;
    if (moves_[y]) amplitudes_[y] = amplitude_in(values);
  }
}

double Noise::in_output(int64_t y) {
  if (amplitudes_.empty()) measure();
  return std::max(amplitudes_[y], probe_.precision.spacing_at(probe_.values()[y]));
}

double Noise::range_of(int64_t y) {
  if (!ranges_.empty()) return ranges_[y];
  ranges_.assign(probe_.value_count(), 0);
  Generator generator(12);
  for (int trial = 0; trial < 4; ++trial) {
    completes([&] {
      const Reals values = probe_.values_at(probe_.point_shaken(1, true, generator));
      for (size_t k = 0; k < values.size(); ++k) {
        const double change = std::abs(values[k] - probe_.values()[k]);
        if (std::isfinite(change)) ranges_[k] = std::max(ranges_[k], change);
      }
    });
  }
  return ranges_[y];
}

Reals Noise::balanced_weights(Generator& generator) {
  const Precision& precision = probe_.precision;
  Reals sizes(probe_.value_count());
  auto own = sizes.begin();
  for (const Tensor& output : probe_.outputs()) {
    const int64_t first = own - sizes.begin();
    const int64_t end = first + real_count(output);
    double largest = 0;
    for (int64_t y = first; y < end; ++y) {
      const double noise = in_output(y);
      if (!std::isfinite(noise) || (amplitudes_[y] == 0 && probe_.values()[y] == 0)) continue;
      largest = std::max(largest, noise / precision.rounding);
      if (moves_[y]) sizes[y] = noise / precision.rounding;
    }
    // An output that stood still has shown nothing of its noise, and may have its tensor's.
    std::replace(own, own + real_count(output), 0.0, largest);
    own += real_count(output);
  }

  // The weights lie around one, so that a backward has room to multiply by them.
  const double largest = largest_magnitude(sizes);
  double least = largest;
  for (const double size : sizes) least = size > 0 ? std::min(least, size) : least;
  const double middle = std::sqrt(least) * std::sqrt(largest);
  const double limit = std::sqrt(precision.largest);
  Reals weights = probe_.output_weights(generator);
  for (size_t y = 0; y < sizes.size(); ++y) {
    if (sizes[y] > 0) weights[y] *= std::clamp(middle / sizes[y], 1 / limit, limit);
  }
  return weights;
}

double Noise::derivative_at(int steps, size_t input, int64_t real, int64_t y) {
  // Another factor changes the rounding even where the point cannot move.
  const double factor = 1 + 0.137 * steps;
  const auto [row, is_new] = rows_.try_emplace({steps, y});
  if (is_new) {
    completes([&, &gradients = row->second] {
      std::unique_ptr<Probe>& neighbour = neighbours_[steps];
      if (!neighbour) neighbour = probe_.at(point_at(steps));
      Reals weights(probe_.value_count());
      weights[y] = factor;
      if (neighbour->value_count() == std::ssize(weights))
        gradients = neighbour->gradients(weights);
    });
  }
  return row->second.empty() ? NAN : row->second[input][real] / factor;
}

double Noise::in_derivative(size_t input, int64_t real, int64_t y) {
  double spread = 0;
  for (int steps = 2; steps <= 6; ++steps) {
    const double change = derivative_at(steps, input, real, y) - derivative_at(1, input, real, y);
    if (std::isfinite(change)) spread = std::max(spread, std::abs(change));
  }
  return spread;
}

bool Noise::is_residue(size_t input, int64_t real, int64_t y, double value) {
  return std::ranges::any_of(std::array{1, 2}, [&](int steps) {
    return 8 * std::abs(derivative_at(steps, input, real, y) - value) >= std::abs(value);
  });
}

}  // namespace retape::detail
