#include "table.h"

namespace retape::python {
namespace {

using Number = const Scalar&;

struct Unary {
  const char* name;
  Tensor (Tensor::*fresh)() const;
  In (Tensor::*in_place)() const;
};

constexpr Unary unary_ops[] = {
    {"abs", &Tensor::abs, &Tensor::abs_},
    {"neg", &Tensor::neg, &Tensor::neg_},
    {"sign", &Tensor::sign, &Tensor::sign_},
    {"sgn", &Tensor::sgn, &Tensor::sgn_},
    {"reciprocal", &Tensor::reciprocal, &Tensor::reciprocal_},
    {"square", &Tensor::square, &Tensor::square_},
    {"sqrt", &Tensor::sqrt, &Tensor::sqrt_},
    {"rsqrt", &Tensor::rsqrt, &Tensor::rsqrt_},
    {"exp", &Tensor::exp, &Tensor::exp_},
    {"exp2", &Tensor::exp2, &Tensor::exp2_},
    {"expm1", &Tensor::expm1, &Tensor::expm1_},
    {"log", &Tensor::log, &Tensor::log_},
    {"log2", &Tensor::log2, &Tensor::log2_},
    {"log10", &Tensor::log10, &Tensor::log10_},
    {"log1p", &Tensor::log1p, &Tensor::log1p_},
    {"sin", &Tensor::sin, &Tensor::sin_},
    {"cos", &Tensor::cos, &Tensor::cos_},
    {"tan", &Tensor::tan, &Tensor::tan_},
    {"asin", &Tensor::asin, &Tensor::asin_},
    {"acos", &Tensor::acos, &Tensor::acos_},
    {"atan", &Tensor::atan, &Tensor::atan_},
    {"sinh", &Tensor::sinh, &Tensor::sinh_},
    {"cosh", &Tensor::cosh, &Tensor::cosh_},
    {"tanh", &Tensor::tanh, &Tensor::tanh_},
    {"asinh", &Tensor::asinh, &Tensor::asinh_},
    {"acosh", &Tensor::acosh, &Tensor::acosh_},
    {"atanh", &Tensor::atanh, &Tensor::atanh_},
    {"erf", &Tensor::erf, &Tensor::erf_},
    {"erfc", &Tensor::erfc, &Tensor::erfc_},
    {"erfinv", &Tensor::erfinv, &Tensor::erfinv_},
    {"lgamma", &Tensor::lgamma, &Tensor::lgamma_},
    {"digamma", &Tensor::digamma, &Tensor::digamma_},
    {"sigmoid", &Tensor::sigmoid, &Tensor::sigmoid_},
    {"floor", &Tensor::floor, &Tensor::floor_},
    {"ceil", &Tensor::ceil, &Tensor::ceil_},
    {"trunc", &Tensor::trunc, &Tensor::trunc_},
    {"frac", &Tensor::frac, &Tensor::frac_},
    {"logical_not", &Tensor::logical_not, &Tensor::logical_not_},
    {"bitwise_not", &Tensor::bitwise_not, &Tensor::bitwise_not_},
    {"relu", &Tensor::relu, &Tensor::relu_},
    {"deg2rad", &Tensor::deg2rad, &Tensor::deg2rad_},
    {"rad2deg", &Tensor::rad2deg, &Tensor::rad2deg_},
    {"sinc", &Tensor::sinc, &Tensor::sinc_},
    {"i0", &Tensor::i0, &Tensor::i0_},
    {"isposinf", &Tensor::isposinf, nullptr},
    {"isneginf", &Tensor::isneginf, nullptr},
    {"signbit", &Tensor::signbit, nullptr},
    {"isnan", &Tensor::isnan, nullptr},
    {"isinf", &Tensor::isinf, nullptr},
    {"isfinite", &Tensor::isfinite, nullptr},
    {"angle", &Tensor::angle, nullptr},
    {"conj", &Tensor::conj, nullptr},
};

/// Which operands PyTorch lets be plain numbers.
enum class Numbers : uint8_t { neither, second, either, both };

struct Binary {
  const char* name;
  const char* second;
  Numbers numbers;
  Tensor (*fresh)(Other, Other);
  In (Tensor::*in_place)(Other) const;
};

constexpr Binary binary_ops[] = {
    {"mul", "other", Numbers::both, mul, &Tensor::mul_},
    {"floor_divide", "other", Numbers::both, floor_divide, &Tensor::floor_divide_},
    {"remainder", "other", Numbers::either, remainder, &Tensor::remainder_},
    {"fmod", "other", Numbers::second, fmod, &Tensor::fmod_},
    {"atan2", "other", Numbers::neither, atan2, &Tensor::atan2_},
    {"hypot", "other", Numbers::neither, hypot, &Tensor::hypot_},
    {"xlogy", "other", Numbers::either, xlogy, &Tensor::xlogy_},
    {"eq", "other", Numbers::second, eq, &Tensor::eq_},
    {"ne", "other", Numbers::second, ne, &Tensor::ne_},
    {"lt", "other", Numbers::second, lt, &Tensor::lt_},
    {"le", "other", Numbers::second, le, &Tensor::le_},
    {"gt", "other", Numbers::second, gt, &Tensor::gt_},
    {"ge", "other", Numbers::second, ge, &Tensor::ge_},
    {"logical_and", "other", Numbers::neither, logical_and, &Tensor::logical_and_},
    {"logical_or", "other", Numbers::neither, logical_or, &Tensor::logical_or_},
    {"logical_xor", "other", Numbers::neither, logical_xor, &Tensor::logical_xor_},
    {"bitwise_and", "other", Numbers::either, bitwise_and, &Tensor::bitwise_and_},
    {"bitwise_or", "other", Numbers::either, bitwise_or, &Tensor::bitwise_or_},
    {"bitwise_xor", "other", Numbers::either, bitwise_xor, &Tensor::bitwise_xor_},
    {"bitwise_left_shift", "other", Numbers::either, bitwise_left_shift,
     &Tensor::bitwise_left_shift_},
    {"bitwise_right_shift", "other", Numbers::either, bitwise_right_shift,
     &Tensor::bitwise_right_shift_},
    {"copysign", "other", Numbers::second, copysign, &Tensor::copysign_},
    {"pow", "exponent", Numbers::either, pow, &Tensor::pow_},
    {"clamp_min", "min", Numbers::second, clamp_min, &Tensor::clamp_min_},
    {"clamp_max", "max", Numbers::second, clamp_max, &Tensor::clamp_max_},
    {"maximum", "other", Numbers::neither, maximum, nullptr},
    {"minimum", "other", Numbers::neither, minimum, nullptr},
    {"fmax", "other", Numbers::neither, fmax, nullptr},
    {"fmin", "other", Numbers::neither, fmin, nullptr},
    {"logaddexp", "other", Numbers::neither, logaddexp, nullptr},
};

// PyTorch tells `decimals=0` from no such keyword, which RoundOptions cannot.
RoundOptions places(In x, MaybeInt decimals) {
  RETAPE_CHECK(!decimals || x.is_floating_point(), DTypeError,
               "round: decimals are for floating-point tensors, got {}", x.dtype());
  return {decimals.value_or(0)};
}

void bind_unary(const Table& table) {
  for (const Unary& op : unary_ops) {
    table.both(fmt::format("{}(input)", op.name), op.fresh);
    if (op.in_place) table.method(fmt::format("{}_(self)", op.name), op.in_place);
  }
  table.function("relu_(input)", &Tensor::relu_);
  table.function("real(input)", &Tensor::real);
  table.function("imag(input)", &Tensor::imag);
  table.property("real", &Tensor::real, [](In x, Other value) { x.real().index_put_({}, value); });
  table.property("imag", &Tensor::imag, [](In x, Other value) { x.imag().index_put_({}, value); });
  // conj() copies, so there is never a pending conjugation or negation to resolve.
  table.both("resolve_conj(input)", [](In x) { return x; });
  table.both("resolve_neg(input)", [](In x) { return x; });

  table.both("round(input, *, decimals=None)",
             [](In x, MaybeInt decimals) { return x.round(places(x, decimals)); });
  table.both("round_(input, *, decimals=None)",
             [](In x, MaybeInt decimals) -> In { return x.round_(places(x, decimals)); });
  table.both("logit(input, eps)", &Tensor::logit);
  table.both("logit_(input, eps)", &Tensor::logit_);
  table.both("nan_to_num(input, nan=None, posinf=None, neginf=None)",
             [](In x, MaybeFloat nan, MaybeFloat posinf, MaybeFloat neginf) {
               return x.nan_to_num({nan.value_or(0), posinf, neginf});
             });
  table.both("nan_to_num_(input, nan=None, posinf=None, neginf=None)",
             [](In x, MaybeFloat nan, MaybeFloat posinf, MaybeFloat neginf) -> In {
               return x.nan_to_num_({nan.value_or(0), posinf, neginf});
             });
  table.function("polygamma(n, input)", [](int64_t n, In x) { return x.polygamma(n); });
  table.method("polygamma(self, n)", &Tensor::polygamma);
  table.method("polygamma_(self, n)", &Tensor::polygamma_);
  table.both("mvlgamma(input, p)", &Tensor::mvlgamma);
  table.method("mvlgamma_(self, p)", &Tensor::mvlgamma_);
}

DivOptions rounding(MaybeText mode) {
  return {optional_choice<RoundingMode>("div: rounding_mode", mode, {"trunc", "floor"})};
}

template <size_t Row>
void bind_binary_op(const Table& table) {
  static constexpr Binary op = binary_ops[Row];
  using First = std::conditional_t<op.numbers == Numbers::both, Other, In>;
  using Second = std::conditional_t<op.numbers == Numbers::neither, In, Other>;
  const std::string signature = fmt::format("{}(input, {})", op.name, op.second);
  table.both(signature, [](First a, Second b) { return op.fresh(a, b); });
  if constexpr (op.numbers == Numbers::either) {
    table.function(signature, [](Number a, In b) { return op.fresh(a, b); });
  }
  if constexpr (op.in_place != nullptr) {
    table.method(fmt::format("{}_(self, {})", op.name, op.second),
                 [](In a, Second b) -> In { return (a.*op.in_place)(b); });
  }
}

void bind_binary(const Table& table) {
  [&]<size_t... Row>(std::index_sequence<Row...>) {
    (bind_binary_op<Row>(table), ...);
  }(std::make_index_sequence<std::size(binary_ops)>());
  table.both("add(input, other, *, alpha)", add);
  table.both("sub(input, other, *, alpha)", sub);
  table.function("rsub(input, other, *, alpha)",
                 [](Other a, Other b, const AlphaOptions& options) { return sub(b, a, options); });
  table.both("div(input, other, *, rounding_mode=None)",
             [](Other a, Other b, MaybeText mode) { return div(a, b, rounding(mode)); });
  table.method("add_(self, other, *, alpha)", &Tensor::add_);
  table.method("sub_(self, other, *, alpha)", &Tensor::sub_);
  table.method("div_(self, other, *, rounding_mode=None)",
               [](In a, Other b, MaybeText mode) -> In { return a.div_(b, rounding(mode)); });

  table.both("heaviside(input, values)", &Tensor::heaviside);
  table.method("heaviside_(self, values)", &Tensor::heaviside_);
  table.both("nextafter(input, other)", &Tensor::nextafter);
  table.method("nextafter_(self, other)", &Tensor::nextafter_);
  table.function("complex(real, imag)", complex);
  table.both("equal(input, other)", &Tensor::equal);
  table.both("isclose(input, other, rtol, atol, equal_nan)", &Tensor::isclose);
  table.both("allclose(input, other, rtol, atol, equal_nan)", &Tensor::allclose);
}

void bind_ternary(const Table& table) {
  table.function("where(condition, input, other)",
                 [](In condition, Other a, Other b) { return where(condition, a, b); });
  table.function("where(condition)", [](In condition) { return where(condition); });
  table.method("where(self, condition, other)", &Tensor::where);
  table.both("clamp(input, min=None, max=None)",
             [](In x, const Bound& min, const Bound& max) { return x.clamp(min, max); });
  table.both("clamp_(input, min=None, max=None)",
             [](In x, const Bound& min, const Bound& max) -> In { return x.clamp_(min, max); });
  table.both("lerp(input, end, weight)", &Tensor::lerp);
  table.method("lerp_(self, end, weight)", &Tensor::lerp_);
  table.both("addcmul(input, tensor1, tensor2, *, value)", &Tensor::addcmul);
  table.both("addcdiv(input, tensor1, tensor2, *, value)", &Tensor::addcdiv);
  table.method("addcmul_(self, tensor1, tensor2, *, value)", &Tensor::addcmul_);
  table.method("addcdiv_(self, tensor1, tensor2, *, value)", &Tensor::addcdiv_);
}

template <Tensor (*Op)(Other, Other)>
void bind_operator(const Table& table, std::string_view name, const Bindable& in_place) {
  table.binary_operator(fmt::format("__{}__", name), Op);
  table.binary_operator(fmt::format("__r{}__", name),
                        [](In self, Other other) { return Op(other, self); });
  table.binary_operator(fmt::format("__i{}__", name), in_place);
}

Tensor plus(Other a, Other b) { return add(a, b); }
Tensor minus(Other a, Other b) { return sub(a, b); }
Tensor over(Other a, Other b) { return div(a, b); }

void bind_operators(const Table& table) {
  bind_operator<plus>(table, "add", [](In a, Other b) -> In { return a.add_(b); });
  bind_operator<minus>(table, "sub", [](In a, Other b) -> In { return a.sub_(b); });
  bind_operator<over>(table, "truediv", [](In a, Other b) -> In { return a.div_(b); });
  bind_operator<mul>(table, "mul", &Tensor::mul_);
  bind_operator<floor_divide>(table, "floordiv", &Tensor::floor_divide_);
  bind_operator<remainder>(table, "mod", &Tensor::remainder_);
  bind_operator<pow>(table, "pow", &Tensor::pow_);
  bind_operator<bitwise_and>(table, "and", &Tensor::bitwise_and_);
  bind_operator<bitwise_or>(table, "or", &Tensor::bitwise_or_);
  bind_operator<bitwise_xor>(table, "xor", &Tensor::bitwise_xor_);
  bind_operator<bitwise_left_shift>(table, "lshift", &Tensor::bitwise_left_shift_);
  bind_operator<bitwise_right_shift>(table, "rshift", &Tensor::bitwise_right_shift_);
  table.binary_operator("__eq__", eq);
  table.binary_operator("__ne__", ne);
  table.binary_operator("__lt__", lt);
  table.binary_operator("__le__", le);
  table.binary_operator("__gt__", gt);
  table.binary_operator("__ge__", ge);
  table.method("__neg__(self)", &Tensor::neg);
  table.method("__pos__(self)", [](In x) { return x; });
  table.method("__abs__(self)", &Tensor::abs);
  table.method("__invert__(self)", &Tensor::bitwise_not);
}

}  // namespace

void bind_pointwise(const Table& table) {
  bind_unary(table);
  bind_binary(table);
  bind_ternary(table);
  bind_operators(table);
}

}  // namespace retape::python
