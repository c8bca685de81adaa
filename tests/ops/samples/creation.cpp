#include "ops/samples/samples.h"

namespace retape::testing {

SAMPLES(filled) {
  sample("empty", {}, OF(empty({2, 3}).fill_(1)));
  sample("zeros", {}, OF(zeros({2, 3})));
  sample("ones", {}, OF(ones({2, 3})));
  sample("full", {}, OF(full({2, 3}, 7)));
  sample("arange", {}, OF(arange(1, 2, 0.25)));
  sample("linspace", {}, OF(linspace(1, 2, 5)));
  sample("logspace", {}, OF(logspace(-1, 2, 4, {.base = 2})));
  sample("eye", {}, OF(eye(2, 3)));
  sample("empty_like", {reals({2, 3})}, OF(empty_like(a).copy_(a)));
  sample("zeros_like", {reals({2, 3})}, OF(zeros_like(a)));
  sample("ones_like", {reals({2, 3})}, OF(ones_like(a)));
  sample("full_like", {reals({2, 3})}, OF(full_like(a, 2.5)));
}

SAMPLES(random) {
  sample("rand", {}, OF(rand({2, 3})));
  sample("randn", {}, OF(randn({2, 3})));
  sample("randint", {}, OF(randint(-3, 4, {2, 3})));
  sample("randperm", {}, OF(randperm(5)));
  // Each dtype has its own stream, so these fix theirs.
  sample("rand_like", {reals({2, 3})}, OF(rand_like(a, {.dtype = float64})));
  sample("randn_like", {reals({2, 3})}, OF(randn_like(a, {.dtype = float64})));
  sample("uniform", {reals({2, 3})}, OF(a.to(float64).uniform_(-1, 3)));
  sample("bernoulli", {between(0.1, 0.9, 6)}, OF(a.to(float64).bernoulli()));
  sample("bernoulli", {reals({2, 3})}, OF(a.bernoulli_(0.5)));
  sample("multinomial", {positive({2, 4})}, OF(a.multinomial(3)));
  sample("multinomial", {positive(4)}, OF(a.multinomial(6, {.replacement = true})));
  sample("normal", {reals({2, 3})}, OF(a.to(float64).normal_(1, 2)));
}

}  // namespace retape::testing
