"""Probability distributions, under the names of torch.distributions."""

from retape.distributions.bernoulli import Bernoulli as Bernoulli
from retape.distributions.beta import Beta as Beta
from retape.distributions.categorical import Categorical as Categorical
from retape.distributions.dirichlet import Dirichlet as Dirichlet
from retape.distributions.distribution import Distribution as Distribution
from retape.distributions.exponential import Exponential as Exponential
from retape.distributions.gamma import Gamma as Gamma
from retape.distributions.independent import Independent as Independent
from retape.distributions.kl import kl_divergence as kl_divergence
from retape.distributions.kl import register_kl as register_kl
from retape.distributions.laplace import Laplace as Laplace
from retape.distributions.log_normal import LogNormal as LogNormal
from retape.distributions.mixture_same_family import MixtureSameFamily as MixtureSameFamily
from retape.distributions.multivariate_normal import MultivariateNormal as MultivariateNormal
from retape.distributions.normal import Normal as Normal
from retape.distributions.one_hot_categorical import OneHotCategorical as OneHotCategorical
from retape.distributions.poisson import Poisson as Poisson
from retape.distributions.studentT import StudentT as StudentT
from retape.distributions.transformed_distribution import (
    TransformedDistribution as TransformedDistribution,
)
from retape.distributions.transforms import AffineTransform as AffineTransform
from retape.distributions.transforms import ExpTransform as ExpTransform
from retape.distributions.transforms import SigmoidTransform as SigmoidTransform
from retape.distributions.transforms import TanhTransform as TanhTransform
from retape.distributions.transforms import Transform as Transform
from retape.distributions.uniform import Uniform as Uniform
