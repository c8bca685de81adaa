#pragma once

#include "retape/core/api.h"
#include "retape/core/tensor.h"

namespace retape::distributions {

class Bernoulli;
class Categorical;
class Distribution;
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

/// For the other pairs that docs/distributions.md lists, and for those above through their base.
/// Any further pair throws ValueError.
RETAPE_API Tensor kl_divergence(const Distribution& p, const Distribution& q);

}  // namespace retape::distributions
