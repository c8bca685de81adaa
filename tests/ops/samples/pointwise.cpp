#include "ops/samples/samples.h"

namespace retape::testing {

// 19 elements fill a whole vector and a tail on every instruction set.
#define UNARY(op, input)           \
  sample(#op, {input}, OF(op(a))); \
  sample(#op, {input}, OF(a.op##_()))

#define UNARY_WITH_COMPLEX(op, input) \
  UNARY(op, input);                   \
  sample(#op, {complexes(3)}, OF(op(a)))

#define BINARY(op, left, right)                                \
  sample(#op, {left(19), right(19)}, OF(op(a, b)));            \
  sample(#op, {left({2, 1, 3}), right({4, 1})}, OF(op(a, b))); \
  sample(#op, {left({2, 3}), right(3)}, OF(a.op##_(b)));       \
  sample(#op, {left({}), right({0, 2})}, OF(op(a, b)));        \
  sample(#op, {left(3)}, OF(op(a, 1.25)));                     \
  sample(#op, {right(3)}, OF(op(1.25, a)))

#define BINARY_WITH_COMPLEX(op, left, right)               \
  BINARY(op, left, right);                                 \
  sample(#op, {complexes(3), complexes(3)}, OF(op(a, b))); \
  sample(#op, {left(3), complexes({2, 1})}, OF(op(a, b)))

SAMPLES(unary) {
  UNARY_WITH_COMPLEX(neg, reals(19));
  UNARY_WITH_COMPLEX(sqrt, positive(19));
  UNARY_WITH_COMPLEX(exp, reals(19));
  UNARY_WITH_COMPLEX(log, positive(19));
  UNARY_WITH_COMPLEX(sin, reals(19));
  UNARY_WITH_COMPLEX(cos, reals(19));
  UNARY_WITH_COMPLEX(tanh, reals(19));
  UNARY_WITH_COMPLEX(sigmoid, reals(19));
  UNARY(relu, reals(19));
  sample("conj", {complexes(3)}, OF(conj(a)));
}

SAMPLES(arithmetic) {
  BINARY_WITH_COMPLEX(add, reals, reals);
  BINARY_WITH_COMPLEX(sub, reals, reals);
  BINARY_WITH_COMPLEX(mul, reals, reals);
  BINARY_WITH_COMPLEX(div, reals, positive);
  sample("mul", {reals(3)}, OF(a.mul_(a)));
  sample("add_scaled", {reals(19), reals(19)}, OF(add(a, b, {.alpha = 2.5})));
  sample("add_scaled", {reals({2, 3}), reals(3)}, OF(a.sub_(b, {.alpha = 3})));
}

SAMPLES(comparison) {
  BINARY_WITH_COMPLEX(eq, reals, reals);
  BINARY_WITH_COMPLEX(ne, reals, reals);
  BINARY(lt, reals, reals);
  BINARY(le, reals, reals);
  BINARY(gt, reals, reals);
  BINARY(ge, reals, reals);
  sample("where", {reals(19) > 0, reals(19), reals({2, 1})}, OF(where(a, b, c)));
  sample("where", {reals(4) > 0, complexes(4)}, OF(where(a, b, 2)));
}

}  // namespace retape::testing
