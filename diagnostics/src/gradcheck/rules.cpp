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
  return precision.nondet_tol + spacings * precision.rounding * largest_magnitude(reals);
}

/// Such as "the gradient of input 0[2] is 7 instead of 2", or "".
std::string compare_gradients(const Probe& probe, const Gradients& actual,
                              const Gradients& expected, double atol, double rtol) {
  for (const size_t i : probe.inputs()) {
    const int64_t x =
        worst_difference(actual[i], expected[i], atol + noise(probe.precision, expected[i]), rtol);
    if (x < 0) continue;
    return fmt::format("the gradient of {} is {:.6g} instead of {:.6g}",
                       probe.test_case.input_element(i, x), actual[i][x], expected[i][x]);
  }
  return "";
}

std::string compare_loosely(const Probe& probe, const Gradients& actual,
                            const Gradients& expected) {
  return compare_gradients(probe, actual, expected, probe.precision.atol, probe.precision.rtol);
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

/// A gradient of ones with all strides 0, as the backward of a sum gives. The rest of its storage
/// holds the filler, so a backward that ignores the strides reads wrong values but stays in bounds.
Tensor expanded_ones(const Tensor& like) {
  const Tensor cells = full(like.numel(), filler, like.options());
  cells.narrow(0, 0, 1).fill_(1);
  return alias(cells, like.shape(), Strides::filled(like.dim(), 0), 0);
}

std::string compare_layout(const Probe& probe, const char* layout, const Tensors& seeds,
                           const Gradients& expected) {
  std::string fault;
  try {
    fault = compare_loosely(probe, probe.gradients(seeds), expected);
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
  const int64_t y =
      worst_difference(again.values(), probe.values(), noise(probe.precision, probe.values()));
  if (y >= 0) {
    return fmt::format("{} was {:.9g}, and then {:.9g}",
                       probe.test_case.output_element(probe.outputs(), y), probe.values()[y],
                       again.values()[y]);
  }
  const Gradients first = probe.gradients(random_seeds(probe));
  const std::string fault =
      compare_gradients(probe, probe.gradients(random_seeds(probe)), first, 0, 0);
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
  if (!compare_loosely(probe, again, plain).empty()) return "";

  std::string fault =
      compare_layout(probe, "not contiguous",
                     each(seeds, [](const Tensor& seed) { return with_gaps(seed); }), plain);
  if (!fault.empty()) return fault;
  const Tensors ones = each(seeds, [](const Tensor& seed) { return ones_like(seed); });
  return compare_layout(probe, "expanded",
                        each(seeds, [](const Tensor& seed) { return expanded_ones(seed); }),
                        probe.gradients(ones));
}

std::string check_linear(const Probe& probe) {
  // Large, so that the small gradients deep in a model reach whatever clips them.
  const double factor = probe.precision.dtype == float16 ? -8 : -65536;
  const Tensors seeds = random_seeds(probe);
  const Tensors scaled = each(seeds, [&](const Tensor& seed) { return seed * factor; });
  Gradients expected = probe.gradients(seeds);
  for (Reals& gradient : expected) {
    for (double& real : gradient) real *= factor;
  }
  const std::string fault = compare_loosely(probe, probe.gradients(scaled), expected);
  if (fault.empty()) return "";
  return fmt::format(
      "its backward is not linear in the gradient that it is given, so it may ignore or clip it: "
      "with that times {}, {}",
      factor, fault);
}

}  // namespace retape::detail
