// Puts every op's samples through the transforms, alone and nested. The registry's own test checks
// each rule against the backward and a loop, with opcheck.

#include "ops/samples/samples.h"

#include <set>

#include "retape/diagnostics/profiler.h"
#include "transforms/nestings.h"

namespace retape::testing {
namespace {

using Tensors = std::vector<Tensor>;

Tensor as_reals(const Tensors& tensors) {
  Tensors parts{zeros(0, {.dtype = float64})};
  for (const Tensor& x : tensors) {
    if (is_inexact(x.dtype()))
      parts.push_back((x.is_complex() ? x.view_as_real() : x).flatten().to(float64));
  }
  return cat(parts);
}

/// The sample as a function from the numbers of all its inputs to those of all its results.
Unary of_reals(const Sample& sample) {
  return [&sample](const Tensor& reals) {
    Tensors inputs = sample.inputs;
    int64_t used = 0;
    for (Tensor& x : inputs) {
      if (!is_inexact(x.dtype())) continue;
      const int64_t count = x.numel() * (x.is_complex() ? 2 : 1);
      const Tensor part = reals.narrow(0, std::exchange(used, used + count), count);
      x = (x.is_complex() ? part.clone().view({-1, 2}).view_as_complex() : part).view(x.shape());
    }
    return as_reals(sample(inputs));
  };
}

bool draws(const Sample& sample) {
  sample(sample.inputs);
  return default_generator().get_state().offset > 0;
}

std::string joined(const std::set<std::string>& names) {
  std::string text;
  for (const std::string& name : names) text += name + ' ';
  return text;
}

TEST_CASE("every op's derivatives agree in all nestings of the transforms" *
          doctest::skip(get_default_device().type() == DeviceType::cuda)) {
  for (const auto& [op, sample] : all_samples()) {
    INFO(op, ": ", std::string(sample.text));
    const Unary function = of_reals(sample);
    const Tensor point = as_reals(sample.inputs);
    if (point.numel() == 0 || draws(sample)) continue;
    const Tensor result = function(point.clone().requires_grad_());
    if (result.numel() == 0 || !result.requires_grad()) continue;
    CHECK_NOTHROW(check_first_order(function, point));
    CHECK_NOTHROW(check_second_order(function, point));
  }
}

TEST_CASE("vmap gives a loop's results for every op, and has a rule for nearly all" *
          doctest::skip(get_default_device().type() == DeviceType::cuda)) {
  std::set<std::string> refused;
  std::set<std::string> looped;
  for (const auto& [op, sample] : all_samples()) {
    INFO(op, ": ", std::string(sample.text));
    Tensors batches;
    for (const Tensor& x : sample.inputs)
      batches.push_back(stack({x, is_inexact(x.dtype()) ? x * 0.9 : x}));
    const auto function = [&sample = sample](const Tensors& inputs, const Tensor& /*index*/) {
      return sample(inputs);
    };
    const Profiler profiler;
    Tensors results;
    try {
      results = func::vmap(function, {.randomness = func::Randomness::same})(batches, arange(2));
    } catch (const std::exception& error) {
      CHECK(std::string_view(error.what()).find("vmap") != std::string_view::npos);
      refused.insert(op);
      continue;
    }
    for (const ProfileRow& row : profiler.rows()) {
      if (row.fallbacks > 0) looped.insert(row.op);
    }
    for (int64_t n = 0; n < 2; ++n) {
      Tensors inputs;
      for (const Tensor& batch : batches) inputs.push_back(batch[n]);
      const Tensors expected = sample(inputs);
      REQUIRE_EQ(results.size(), expected.size());
      for (size_t k = 0; k < results.size(); ++k)
        CHECK_CLOSE(results[k][n], expected[k], to_rounding);
    }
  }
  // In some form each of these has a size or a branch that depends on data, or fills a grad().
  CHECK_EQ(joined(refused),
           "accumulate_grad allclose bincount equal index masked_select nonzero one_hot "
           "repeat_interleave unique unique_consecutive ");
  // These are the same draws for other probabilities or rates, a join with an empty 1-d
  // placeholder, and the median of a whole sample.
  CHECK_EQ(joined(looped), "bernoulli cat median poisson ");
}

}  // namespace
}  // namespace retape::testing
