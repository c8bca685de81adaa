"""Probability distributions, under the names of torch.distributions."""

from retape.distributions.bernoulli import Bernoulli as Bernoulli
from retape.distributions.categorical import Categorical as Categorical
from retape.distributions.distribution import Distribution as Distribution
from retape.distributions.kl import kl_divergence as kl_divergence
from retape.distributions.kl import register_kl as register_kl
from retape.distributions.multivariate_normal import MultivariateNormal as MultivariateNormal
from retape.distributions.normal import Normal as Normal
from retape.distributions.uniform import Uniform as Uniform
