#include "gradcheck/rules.h"

#include <algorithm>

#include "retape/core/make.h"

namespace retape::detail {
namespace {

using Gradients = std::vector<Reals>;

constexpr double filler = 77;

/// Sums taken in another order differ by about this much.
double noise(const Precision& precision, const Reals& reals) {
  const double spacings = precision.dtype == float64 || precision.dtype == float32 ? 256 : 4;
  return precision.nondet_tol + spacings * precision.spacing_at(largest_magnitude(reals));
}

/// Such as "the gradient of input 0[2] is 7 instead of 2", or "". `slack` gives the difference that
/// is allowed in all of one input's gradient, and is asked only if there is one.
std::string compare_gradients(const Probe& probe, const Gradients& actual,
                              const Gradients& expected, double rtol,
                              FunctionRef<double(size_t)> slack) {
  for (const size_t i : probe.inputs()) {
    const double atol = noise(probe.precision, expected[i]);
    if (worst_difference(actual[i], expected[i], atol, rtol) < 0) continue;
    const int64_t x = worst_difference(actual[i], expected[i], atol + slack(i), rtol);
    if (x < 0) continue;
    return fmt::format("the gradient of {} is {:.6g} instead of {:.6g}",
                       probe.test_case.input_element(i, x), actual[i][x], expected[i][x]);
  }
  return "";
}

Tensors random_seeds(const Probe& probe) {
  Generator generator(2);
  return probe.seeds_of(probe.output_weights(generator));
}

Tensors each(Tensors seeds, FunctionRef<Tensor(const Tensor&)> change) {
  for (Tensor& seed : seeds) {
    if (seed.defined()) seed = change(seed);
  }
  return seeds;
}

/// Allows for a gradient that is only what rounding has left of a zero. Seeds that differ by a
/// factor close to one show how much that is.
std::string compare_loosely(const Probe& probe, const Gradients& actual, const Tensors& seeds,
                            const Gradients& expected) {
  const auto slack = [&](size_t i) {
    const Reals own = probe.gradients(seeds)[i];
    double widest = 0;
    for (const double share : {3, 7, 13, 22}) {
      const double factor = 1 + share * probe.precision.rounding;
      Reals other =
          probe.gradients(each(seeds, [&](const Tensor& seed) { return seed * factor; }))[i];
      for (size_t x = 0; x < other.size(); ++x) other[x] = other[x] / factor - own[x];
      widest = std::max(widest, largest_magnitude(other));
    }
    // Before it was scaled, a part of the gradient may have underflowed.
    const double lost = probe.precision.least_normal * largest_magnitude(to_reals(seeds));
    return probe.precision.atol.value_or(0) + 8 * widest + lost;
  };
  return compare_gradients(probe, actual, expected, probe.precision.rtol, slack);
}

/// A gradient of ones with all strides 0, as the backward of a sum gives. The rest of its storage
/// holds the filler, so a backward that ignores the strides reads wrong values but stays in bounds.
Tensor expanded_ones(const Tensor& like) {
  const Tensor cells = full(like.numel(), filler, like.options());
  cells.narrow(0, 0, 1).fill_(1);
  return alias(cells, like.shape(), Strides::filled(like.dim(), 0), 0);
}

std::string compare_layout(const Probe& probe, const char* layout, const Tensors& seeds,
                           const Tensors& plain_seeds, const Gradients& expected) {
  std::string fault;
  try {
    fault = compare_loosely(probe, probe.gradients(seeds), plain_seeds, expected);
  } catch (const std::exception& error) {
    fault = fmt::format("it throws \"{}\"", error.what());
  }
  if (fault.empty()) return "";
  return fmt::format(
      "given a gradient that is {}, {}; a backward that reads raw memory must call contiguous()",
      layout, fault);
}

}  // namespace

Tensor with_gaps(const Tensor& tensor) {
  Strides strides;
  int64_t span = 2;
  for (const int64_t size : tensor.shape()) {
    strides.push_back(span);
    span *= std::max<int64_t>(size, 1);
  }
  const Tensor cells = full(span + 1, is_inexact(tensor.dtype()) ? filler : 0, tensor.options());
  return alias(cells, tensor.shape(), strides, 1).copy_(tensor.detach());
}

std::string check_repeatable(const Probe& probe) {
  const Probe again(probe.test_case, probe.precision);
  if (again.value_count() != probe.value_count()) return "its outputs change their size";
  int64_t offset = 0;
  for (size_t k = 0; k < std::min(probe.outputs().size(), again.outputs().size()); ++k) {
    const int64_t count = real_count(probe.outputs()[k]);
    const Reals before(probe.values().begin() + offset, probe.values().begin() + offset + count);
    const Reals after(again.values().begin() + offset, again.values().begin() + offset + count);
    if (const int64_t y = worst_difference(after, before, noise(probe.precision, before)); y >= 0) {
      return fmt::format("{} was {:.9g}, and then {:.9g}",
                         probe.test_case.output_element(probe.outputs(), offset + y), before[y],
                         after[y]);
    }
    offset += count;
  }
  const Gradients first = probe.gradients(random_seeds(probe));
  const std::string fault = compare_gradients(probe, probe.gradients(random_seeds(probe)), first, 0,
                                              [](size_t) { return 0.0; });
  return fault.empty() ? "" : "in a second backward " + fault;
}

std::string check_gradient_layouts(const Probe& probe) {
  const Tensors seeds = random_seeds(probe);
  const Reals before = to_reals(seeds);
  const Gradients plain = probe.gradients(seeds);
  if (to_reals(seeds) != before) {
    return "its backward writes to the gradient that it is given, which other ops may share";
  }
  const Gradients again = probe.gradients(seeds);
  // If two backwards differ, the layouts cannot be compared. check_repeatable reports that case.
  if (!compare_gradients(probe, again, plain, probe.precision.rtol, [](size_t) {
         return 0.0;
       }).empty())
    return "";

  std::string fault =
      compare_layout(probe, "not contiguous",
                     each(seeds, [](const Tensor& seed) { return with_gaps(seed); }), seeds, plain);
  if (!fault.empty()) return fault;
  const Tensors ones = each(seeds, [](const Tensor& seed) { return ones_like(seed); });
  return compare_layout(probe, "expanded",
                        each(seeds, [](const Tensor& seed) { return expanded_ones(seed); }), ones,
                        probe.gradients(ones));
}

std::string check_linear(const Probe& probe) {
  const Tensors seeds = random_seeds(probe);
  Gradients expected = probe.gradients(seeds);
  // Large, so that the small gradients deep in a model reach whatever clips them, unless that
  // overflows.
  double factor = probe.precision.dtype == float16 ? -8 : -65536;
  Tensors scaled;
  const auto run = [&] {
    scaled = each(seeds, [&](const Tensor& seed) { return seed * factor; });
    return probe.gradients(scaled);
  };
  const auto is_finite = [](const Reals& reals) {
    return std::ranges::all_of(reals, [](double real) { return std::isfinite(real); });
  };
  Gradients actual = run();
  if (!std::ranges::all_of(actual, is_finite)) {
    factor = -0.5;
    actual = run();
  }
  for (Reals& gradient : expected) {
    for (double& real : gradient) real *= factor;
  }
  const std::string fault = compare_loosely(probe, actual, scaled, expected);
  if (fault.empty()) return "";
  return fmt::format(
      "its backward is not linear in the gradient that it is given, so it may ignore or clip it: "
      "with that times {}, {}",
      factor, fault);
}

}  // namespace retape::detail
