#include "ops/samples/entry.h"

namespace retape::testing {
namespace {

LikeOptions like(Arguments& any) { return {any.dtype(), any.device(), false, memory_format(any)}; }

Tensor gradient_of_square(const Tensor& x) {
  const GradMode recording(true);
  const Tensor leaf = x.detach().requires_grad_();
  leaf.square().backward(ones_like(x));
  return leaf.grad();
}

Tensor showing(const Tensor& x, const Tensor& data) {
  Tensor handle = x.detach();
  handle.set_data(data);
  return handle;
}

}  // namespace

OP(empty) {
  SAMPLE((), empty({2, 3}).fill_(1));
  WILD(empty(any.shape({2, 3}), any.options()));
}

OP(zeros) {
  SAMPLE((), zeros({2, 3}));
  WILD(zeros(any.shape({2, 3}), any.options()));
}

OP(ones) {
  SAMPLE((), ones({2, 3}));
  WILD(ones(any.shape({2, 3}), any.options()));
}

OP(full) {
  SAMPLE((), full({2, 3}, 7));
  WILD(full(any.shape({2, 3}), any.scalar(), any.options()));
}

OP(arange) {
  SAMPLE((), arange(1, 2, 0.25));
  WILD(arange(any.scalar(0), any.scalar(5), any.scalar(1), any.options()));
}

OP(linspace) {
  SAMPLE((), linspace(1, 2, 5));
  WILD(linspace(any.scalar(0), any.scalar(1), any.size(4), any.options()));
}

OP(logspace) {
  SAMPLE((), logspace(-1, 2, 4, {.base = 2}));
  WILD(logspace(any.scalar(0), any.scalar(1), any.size(4), {any.real(10), any.dtype()}));
}

OP(eye) {
  SAMPLE((), eye(2, 3));
  WILD(eye(any.size(2), any.size(3), any.options()));
}

OP(tril_indices) {
  SAMPLE((), tril_indices(3, 4, -1));
  WILD(tril_indices(any.size(2), any.size(3), any.integer(0), any.options()));
}

OP(triu_indices) {
  SAMPLE((), triu_indices(3, 4, 1));
  WILD(triu_indices(any.size(2), any.size(3), any.integer(0), any.options()));
}

OP(empty_like) {
  SAMPLE((reals({2, 3})), empty_like(a).copy_(a));
  WILD(empty_like(small_images(any), like(any)));
}

OP(zeros_like) {
  SAMPLE((reals({2, 3})), zeros_like(a));
  WILD(zeros_like(small_images(any), like(any)));
}

OP(ones_like) {
  SAMPLE((reals({2, 3})), ones_like(a));
  WILD(ones_like(small_images(any), like(any)));
}

OP(full_like) {
  SAMPLE((reals({2, 3})), full_like(a, 2.5));
  WILD(full_like(small_images(any), any.scalar(), like(any)));
}

OP(rand) {
  SAMPLE((), rand({2, 3}));
  WILD(rand(any.shape({2, 3}), any.options()));
}

OP(randn) {
  SAMPLE((), randn({2, 3}));
  WILD(randn(any.shape({2, 3}), any.options()));
}

OP(randint) {
  SAMPLE((), randint(-3, 4, {2, 3}));
  WILD(randint(any.integer(0), any.integer(5), any.shape({2, 3}), any.options()));
}

OP(randperm) {
  SAMPLE((), randperm(5));
  WILD(randperm(any.size(4), any.options()));
}

OP(rand_like) {
  // The same seed gives other numbers in another dtype, so random samples always draw in float64.
  SAMPLE((reals({2, 3})), rand_like(a, {.dtype = float64}));
  WILD(rand_like(any.reals(), any.options()));
}

OP(randn_like) {
  SAMPLE((reals({2, 3})), randn_like(a, {.dtype = float64}));
  WILD(randn_like(any.reals(), any.options()));
}

OP(uniform) {
  SAMPLE((reals({2, 3})), a.to(float64).uniform_(-1, 3));
  WILD(any.reals().uniform_(any.real(0), any.real(1)));
}

OP(bernoulli) {
  SAMPLE((between(0.1, 0.9, 6)), a.to(float64).bernoulli());
  SAMPLE((positive(6)), (a > 1).to(float32).mul(0.5).add(0.25).bernoulli());
  SAMPLE((reals({2, 3})), a.bernoulli_(0.5));
  WILD(any.fractions().bernoulli());
  WILD(any.reals().bernoulli_(any.or_number(any.fractions(3))));
}

OP(multinomial) {
  SAMPLE((positive({2, 4})), a.multinomial(3));
  SAMPLE((positive(4)), a.multinomial(6, {.replacement = true}));
  WILD(any.fractions().multinomial(any.size(2), {any.flag()}));
}

OP(normal) {
  SAMPLE((reals({2, 3})), a.to(float64).normal_(1, 2));
  WILD(normal(any.or_number(any.reals()), any.or_number(any.fractions(3))));
  WILD(normal(any.real(0), any.real(1), any.shape({2, 3}), any.options()));
  WILD(any.reals().normal_(any.real(0), any.real(1)));
}

// These are made on the way to something else.

OP(constant) { SAMPLE((), tensor({1.5, 2.0}, {.dtype = any.dtype()})); }
OP(dropout_mask) { SAMPLE((reals({2, 3})), dropout(a, {any.real(0.5)})); }
OP(check) { SAMPLE((tensor({7, -3}), tensor({2, 5})), a.remainder(b)); }
OP(accumulate_grad) { SAMPLE((reals({2, 3})), gradient_of_square(a)); }

OP(detach) { SAMPLE((reals({2, 3})), a.detach()); }
OP(set_data) { SAMPLE((reals({2, 3}), reals(4)), showing(a, b)); }

// These three are not in the registry, so they have only wild calls.

OP(tensor) {
  WILD(tensor({{any.scalar(), any.scalar()}, {any.scalar(), 2}}, any.options()));
  WILD(tensor(std::vector<float>(6), any.shape({2, 3}), any.options()));
}

OP(to_string) { WILD(tensor(to_string(cube(any)).size())); }
OP(item) { WILD(tensor(any.reals({}).item())); }

}  // namespace retape::testing
