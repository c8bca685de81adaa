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

/// The integers below `n`, shuffled.
RETAPE_API Tensor randperm(int64_t n, const RandomOptions& options = {});

/// Normal, in the shape that `mean` and `std` broadcast to.
RETAPE_API Tensor normal(const Operand& mean, const Operand& std, const GeneratorOptions& = {});
RETAPE_API Tensor normal(double mean, double std, const Shape& shape, const RandomOptions& = {});

inline Tensor bernoulli(const Tensor& x, const GeneratorOptions& options = {}) {
  return x.bernoulli(options);
}
inline Tensor multinomial(const Tensor& x, int64_t num_samples,
                          const MultinomialOptions& options = {}) {
  return x.multinomial(num_samples, options);
}

}  // namespace retape
