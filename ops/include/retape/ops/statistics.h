#pragma once

#include <cstdint>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

// Moments, differences and integrals of samples.

namespace retape {

/// The result of var_mean.
struct VarAndMean {
  Tensor var;
  Tensor mean;
};

/// The result of std_mean.
struct StdAndMean {
  Tensor std;
  Tensor mean;
};

/// Both var and mean.
RETAPE_API VarAndMean var_mean(const Tensor& x, const Dims& dims = {},
                               const VarianceOptions& options = {});

/// Both std and mean.
RETAPE_API StdAndMean std_mean(const Tensor& x, const Dims& dims = {},
                               const VarianceOptions& options = {});

/// The options of cov.
struct CovOptions {
  double correction = 1;  ///< subtracted from the count to give the divisor
  Tensor fweights = {};   ///< how often each observation occurred, in integers
  Tensor aweights = {};   ///< how much each observation is trusted, in floats
};

/// The covariances of variables, one in each row of `x`. For a single variable the result is 0-d.
RETAPE_API Tensor cov(const Tensor& x, const CovOptions& options = {});

/// Likewise their Pearson correlations.
RETAPE_API Tensor corrcoef(const Tensor& x);

/// The differences of neighbours, taken `n` times, after joining the two ends that are given.
inline Tensor diff(const Tensor& x, int64_t n = 1, int64_t dim = -1, const Tensor& prepend = {},
                   const Tensor& append = {}) {
  return x.diff(n, dim, prepend, append);
}

/// The options of the trapezoidal rule for evenly spaced samples.
struct TrapezoidOptions {
  double dx = 1;  ///< the spacing
  int64_t dim = -1;
};

/// The integral of evenly spaced samples, by the trapezoidal rule.
RETAPE_API Tensor trapezoid(const Tensor& y, const TrapezoidOptions& options = {});
/// Likewise of samples at the points `x`, which are a vector along `dim` or broadcast with `y`.
RETAPE_API Tensor trapezoid(const Tensor& y, const Tensor& x, int64_t dim = -1);

/// The integrals from the first of evenly spaced samples to each later one.
RETAPE_API Tensor cumulative_trapezoid(const Tensor& y, const TrapezoidOptions& options = {});
/// Likewise for samples at the points `x`.
RETAPE_API Tensor cumulative_trapezoid(const Tensor& y, const Tensor& x, int64_t dim = -1);

}  // namespace retape
