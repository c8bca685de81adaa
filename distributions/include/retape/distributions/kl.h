#pragma once

#include "retape/core/api.h"
#include "retape/core/tensor.h"

namespace retape::distributions {

class Bernoulli;
class Categorical;
class MultivariateNormal;
class Normal;
class Uniform;

/// The mean of log p - log q under p, in the shape that the two batch shapes broadcast to. It is
/// infinite where q rules out what p allows.
RETAPE_API Tensor kl_divergence(const Normal& p, const Normal& q);
RETAPE_API Tensor kl_divergence(const Normal& p, const Uniform& q);
RETAPE_API Tensor kl_divergence(const Uniform& p, const Normal& q);
RETAPE_API Tensor kl_divergence(const Uniform& p, const Uniform& q);
RETAPE_API Tensor kl_divergence(const Bernoulli& p, const Bernoulli& q);
RETAPE_API Tensor kl_divergence(const Categorical& p, const Categorical& q);
RETAPE_API Tensor kl_divergence(const MultivariateNormal& p, const MultivariateNormal& q);

}  // namespace retape::distributions
