#pragma once

#include <cstdint>

#include "retape/core/api.h"
#include "retape/core/generator.h"
#include "retape/core/tensor.h"

namespace retape {

/// Uniform in [0, 1).
RETAPE_API Tensor rand(const Shape& shape, const RandomOptions& options = {});
RETAPE_API Tensor rand_like(const Tensor& input, const RandomOptions& options = {});

/// Normal, with mean 0 and variance 1.
RETAPE_API Tensor randn(const Shape& shape, const RandomOptions& options = {});
RETAPE_API Tensor randn_like(const Tensor& input, const RandomOptions& options = {});

/// Integers from `low` up to but not including `high`.
RETAPE_API Tensor randint(int64_t low, int64_t high, const Shape& shape, const RandomOptions& = {});
/// Likewise, in the shape of `input`, and by default in its dtype.
RETAPE_API Tensor randint_like(const Tensor& input, int64_t low, int64_t high,
                               const RandomOptions& options = {});

/// The integers below `n`, shuffled.
RETAPE_API Tensor randperm(int64_t n, const RandomOptions& options = {});

/// Normal, in the shape that `mean` and `std` broadcast to.
RETAPE_API Tensor normal(const Operand& mean, const Operand& std, const GeneratorOptions& = {});
RETAPE_API Tensor normal(double mean, double std, const Shape& shape, const RandomOptions& = {});

/// A count for each of the rates, in their dtype.
RETAPE_API Tensor poisson(const Tensor& rates, const GeneratorOptions& options = {});

inline Tensor bernoulli(const Tensor& x, const GeneratorOptions& options = {}) {
  return x.bernoulli(options);
}
inline Tensor multinomial(const Tensor& x, int64_t num_samples,
                          const MultinomialOptions& options = {}) {
  return x.multinomial(num_samples, options);
}

namespace detail {

/// Samples of the gamma distribution of rate 1, which are never below the least normal number.
/// They are differentiable once, as quantiles at a fixed probability.
RETAPE_API Tensor standard_gamma(const Tensor& concentration, const GeneratorOptions& = {});

/// The derivative of such a sample by its concentration.
RETAPE_API Tensor slope_of_gamma_sample(const Tensor& concentration, const Tensor& sample);

}  // namespace detail
}  // namespace retape
