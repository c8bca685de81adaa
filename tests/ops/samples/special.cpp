#include "ops/samples/entry.h"

// Inputs have 19 elements, which fill a whole vector and leave a tail on every instruction set.

#define WIDE_FUNCTION(op, input)         \
  SAMPLE((input), special::op(wide(a))); \
  WILD(special::op(any.reals()))

#define SPECIAL_FUNCTION(op, input) \
  SAMPLE((input), special::op(a));  \
  WILD(special::op(any.reals()))

#define WITH_IN_PLACE_FORM(op, input) \
  SAMPLE((input), op(a));             \
  SAMPLE((input), a.op##_());         \
  WILD(any.reals().op());             \
  WILD(any.reals().op##_())

#define SHIFT(op)                                                   \
  SAMPLE((randint(-99, 100, 19), randint(-2, 70, 19)), op(a, b));   \
  SAMPLE((randint(-99, 100, {2, 3}, {.dtype = int8})), a.op##_(2)); \
  WILD(any.indices({2, 3}).op(any.or_number(any.indices(3))));      \
  WILD(any.indices({2, 3}).op##_(any.or_number(any.indices(3))))

namespace retape::testing {

OP(ndtr) { SPECIAL_FUNCTION(ndtr, reals(19)); }
OP(entr) { SPECIAL_FUNCTION(entr, positive(19)); }
OP(i1) { SPECIAL_FUNCTION(i1, reals(19)); }

OP(ndtri) {
  WIDE_FUNCTION(ndtri, probabilities(19));
  SAMPLE((between(0.5, 1.5, 4)), special::ndtri(wide(a) / 500));
}

OP(log_ndtr) {
  WIDE_FUNCTION(log_ndtr, between(-4, 4, 19));
  SAMPLE((between(-50, -20, 4)), special::log_ndtr(wide(a)));
}

OP(erfcx) {
  WIDE_FUNCTION(erfcx, between(-1, 4, 19));
  SAMPLE((between(8, 16, 4)), special::erfcx(wide(a)));
}

OP(i0e) {
  SPECIAL_FUNCTION(i0e, reals(19));
  SAMPLE((between(-40, 40, 6)), special::i0e(a));
}

OP(i1e) {
  SPECIAL_FUNCTION(i1e, reals(19));
  SAMPLE((between(-40, 40, 6)), special::i1e(a));
}

OP(i0) { WITH_IN_PLACE_FORM(i0, reals(19)); }
OP(deg2rad) { WITH_IN_PLACE_FORM(deg2rad, reals(19)); }
OP(rad2deg) { WITH_IN_PLACE_FORM(rad2deg, reals(19)); }

OP(sinc) {
  WITH_IN_PLACE_FORM(sinc, reals(19));
  SAMPLE((complexes(3)), sinc(a / 4));
}

OP(mvlgamma) {
  SAMPLE((between(1.5, 4, 19)), mvlgamma(a, 3));
  SAMPLE((positive({})), a.mvlgamma_(1));
  WILD(any.reals().mvlgamma(any.size(2)));
  WILD(any.reals().mvlgamma_(any.size(2)));
}

OP(xlog1py) {
  SAMPLE((reals(19), positive(19)), special::xlog1py(a, b));
  SAMPLE((reals({2, 1, 3}), positive({4, 1})), special::xlog1py(a, b));
  SAMPLE((positive(3)), special::xlog1py(1.25, a));
  WILD(special::xlog1py(any.or_number(any.reals()), any.or_number(any.reals(3))));
}

OP(copysign) {
  SAMPLE((reals(19), reals({2, 1})), copysign(a, b));
  SAMPLE((reals(3)), a.copysign_(-0.0));
  WILD(any.reals().copysign(any.or_number(any.reals(3))));
  WILD(any.reals().copysign_(any.or_number(any.reals(3))));
}

OP(nextafter) {
  SAMPLE((reals(19), between(-3, 5, {2, 1})), nextafter(a, b));
  SAMPLE((reals({2, 3}), between(3, 4, 3)), a.nextafter_(b));
  WILD(any.reals().nextafter(any.reals(3)));
  WILD(any.reals().nextafter_(any.reals(3)));
}

OP(fmax) {
  SAMPLE((reals(19), reals({2, 1})), fmax(where(a > 1, NAN, a), b));
  WILD(any.reals().fmax(any.or_number(any.reals(3))));
}

OP(fmin) {
  SAMPLE((reals(19), reals({2, 1})), fmin(b, where(a > 1, NAN, a)));
  WILD(any.reals().fmin(any.or_number(any.reals(3))));
}

OP(heaviside) {
  SAMPLE((tensor({-2, 0, 3}), reals({2, 3})), heaviside(a.type_as(b), b));
  WILD(any.reals().heaviside(any.reals(3)));
  WILD(any.reals().heaviside_(any.reals(3)));
}

OP(signbit) {
  SAMPLE((reals(19)), signbit(a * 0));
  WILD(any.reals().signbit());
}

OP(isposinf) {
  SAMPLE((reals(19)), isposinf(1 / a.trunc()));
  WILD(any.reals().isposinf());
}

OP(isneginf) {
  SAMPLE((reals(19)), isneginf(1 / a.trunc()));
  WILD(any.reals().isneginf());
}

OP(bitwise_left_shift) { SHIFT(bitwise_left_shift); }
OP(bitwise_right_shift) { SHIFT(bitwise_right_shift); }

// The same seed gives other numbers for other parameters, so these draw with constant ones.

OP(randint_like) {
  SAMPLE((reals({2, 3})), randint_like(a, -3, 4));
  WILD(randint_like(any.reals(), any.integer(0), any.integer(5), any.options()));
}

OP(random) {
  SAMPLE((reals({2, 3})), a.random_(-3, 4));
  WILD(any.reals().random_());
  WILD(any.reals().random_(any.integer(5)));
  WILD(any.reals().random_(any.integer(0), any.integer(5)));
  WILD(any.indices({2, 3}).random_(any.integer(0), std::nullopt));
}

OP(exponential) {
  SAMPLE((reals({2, 3})), a.exponential_(2));
  WILD(any.reals().exponential_(any.real(1)));
}

OP(poisson) {
  SAMPLE((reals(6)), poisson(a * 0 + tensor({0, 1, 4, 12, 30, 90}, a.options())));
  WILD(poisson(any.fractions()));
}

OP(gamma_draw) {
  SAMPLE((), detail::standard_gamma(tensor({0.25, 0.75, 1.0, 3.0, 200.0})));
  WILD(detail::standard_gamma(any.fractions()));
}

OP(gamma_slope) {
  SAMPLE((tensor({1, 2, 2, 120}), tensor({1, 1, 9, 130})),
         detail::slope_of_gamma_sample(a.to(float64), b.to(float64)));
  WILD(detail::slope_of_gamma_sample(any.reals(), any.reals(3)));
}

}  // namespace retape::testing
