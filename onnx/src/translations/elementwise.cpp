#include <algorithm>
#include <cmath>
#include <numbers>

#include "export/translation.h"
#include "retape/core/promotion.h"

namespace retape::onnx {
namespace {

using S = const Symbol&;

/// The dtype that a pointwise op's operands are brought to.
DType common_dtype(const Op& op) {
  DType dtype = result_type(op.inputs());
  if (op.result().is_floating_point()) dtype = promote_types(dtype, op.result().dtype());
  for (const Tensor& x : op.inputs()) {
    // A plain number may be beyond the range of 16 bits.
    if (x.impl().is_number) dtype = detail::widened(dtype);
  }
  return arithmetic_dtype(dtype);
}

/// An integer first takes the narrow dtype that the op has promoted it to, and may wrap there.
Symbol operand(const Op& op, int64_t i) {
  const DType dtype = common_dtype(op);
  return op.as(i, dtype == int64 ? result_type(op.inputs()) : dtype).to(dtype);
}

/// Makes a translation from a function of as many Symbols as the op has operands.
template <class... Operands>
Translation pointwise(Symbol (*formula)(Operands...)) {
  return [formula](const Op& op) {
    return [&]<size_t... I>(std::index_sequence<I...>) {
      // The braces fix the order of the nodes.
      const Symbol operands[] = {operand(op, I)...};
      return formula(operands[I]...);
    }(std::index_sequence_for<Operands...>());
  };
}

/// For an op that is one operator.
Translation same_as(const char* type, bool gives_bool = false) {
  return [=](const Op& op) {
    const DType dtype = common_dtype(op);
    std::vector<Symbol> operands;
    for (int64_t i = 0; i < op.size(); ++i) operands.push_back(operand(op, i));
    return op.graph.node(type, operands, {}, gives_bool ? bool_ : dtype);
  };
}

Symbol where_float(S x, Symbol (*formula)(S)) {
  return is_floating_point(x.dtype) ? formula(x) : x;
}
Symbol is_nan(S x) {
  return x.to(is_floating_point(x.dtype) ? x.dtype : float32).op("IsNaN").typed(bool_);
}
Symbol is_inf(S x) {
  return x.to(is_floating_point(x.dtype) ? x.dtype : float32).op("IsInf").typed(bool_);
}
Symbol at_least(S x, S low) { return x.op("Max", {low}); }
Symbol at_most(S x, S high) { return x.op("Min", {high}); }
Symbol truncated(S x) { return x.op("Abs").op("Floor").op("Mul", {x.op("Sign")}); }

/// log(1 + x) alone would lose a small x, so what rounding adds to 1 + x is taken off again.
Symbol log_of_one_plus(S x) {
  const Symbol small = x.op("Clip", {x.like(-0.5), x.like(0.5)});
  const Symbol sum = small + 1;
  return (x + 1).op("Log") - ((sum - 1) - small) / sum;
}

/// 1 - erf(x) would lose the tail, so that comes from Laplace's continued fraction.
Symbol complementary_error_function(S x) {
  const Symbol far = at_least(x, x.like(2));
  Symbol fraction = far;
  for (int k = x.dtype == float64 ? 48 : 12; k > 0; --k) fraction = far + 0.5 * k / fraction;
  const Symbol tail = (-(far * far)).op("Exp") * std::numbers::inv_sqrtpi / fraction;
  return choose(x > 2, tail, 1 - x.op("Erf"));
}

/// A zero has the sign of its reciprocal.
Symbol is_negative(S x) { return x + 1 / x < 0; }

Symbol truncated_remainder(S a, S b) {
  return is_floating_point(a.dtype) ? a.op("Mod", {b}, {{"fmod", int64_t{1}}}) : a - a / b * b;
}

/// With the sign of the divisor.
Symbol floored_remainder(S a, S b) {
  if (!is_floating_point(a.dtype)) return a.op("Mod", {b});
  const Symbol rest = truncated_remainder(a, b);
  return choose(rest * b.op("Sign") < 0, rest + b, rest);
}

Symbol angle_of(S y, S x) {
  const Symbol half_turn =
      choose(is_negative(y), x.like(-std::numbers::pi), x.like(std::numbers::pi));
  const Symbol slope =
      choose(equals(y, y.like(0)), y, y / choose(equals(y, y.like(0)), x.like(1), x));
  return slope.op("Atan") + choose(is_negative(x), half_turn, x.like(0));
}

/// A bound that is a plain number fits a Clip, which runtimes fuse with a convolution.
Translation clamping(bool has_low, bool has_high) {
  return [=](const Op& op) {
    const Symbol x = operand(op, 0);
    const Symbol low = has_low ? operand(op, 1) : Symbol();
    const Symbol high = has_high ? operand(op, op.size() - 1) : Symbol();
    if (op.input(1).impl().is_number && op.input(op.size() - 1).impl().is_number)
      return x.op("Clip", {low, high});
    const Symbol raised = has_low ? at_least(x, low) : x;
    return has_high ? at_most(raised, high) : raised;
  };
}

Translation logical(const char* type) {
  return [=](const Op& op) {
    const Symbol first = op.as(0, bool_);
    return op.size() == 1 ? first.op(type) : first.op(type, {op.as(1, bool_)});
  };
}

Translation bitwise(const char* on_bool, const char* on_integers) {
  return [=](const Op& op) {
    return (op.result().dtype() == bool_ ? logical(on_bool) : same_as(on_integers))(op);
  };
}

void add_arithmetic(Translations& t) {
  t["add_scaled"] = pointwise(+[](S a, S b, S alpha) { return a + b * alpha; });
  t["addcmul"] = pointwise(+[](S a, S b, S c, S scale) { return a + scale * b * c; });
  t["addcdiv"] = pointwise(+[](S a, S b, S c, S scale) { return a + scale * b / c; });
  t["lerp"] = pointwise(+[](S a, S b, S weight) { return a + weight * (b - a); });
  t["square"] = pointwise(+[](S x) { return x * x; });
  t["cube"] = pointwise(+[](S x) { return x * x * x; });
  t["rsqrt"] = pointwise(+[](S x) { return x.op("Sqrt").op("Reciprocal"); });
  t["fmod"] = pointwise(truncated_remainder);
  t["remainder"] = pointwise(floored_remainder);
  t["trunc_divide"] = pointwise(+[](S a, S b) { return where_float(a / b, truncated); });
  t["floor_divide"] = pointwise(+[](S a, S b) {
    const Symbol quotient = (a - floored_remainder(a, b)) / b;
    return is_floating_point(a.dtype) ? choose(equals(b, b.like(0)), a / b, quotient.op("Round"))
                                      : quotient;
  });
  t["floor"] = pointwise(+[](S x) { return where_float(x, [](S y) { return y.op("Floor"); }); });
  t["ceil"] = pointwise(+[](S x) { return where_float(x, [](S y) { return y.op("Ceil"); }); });
  t["round"] = pointwise(+[](S x) { return where_float(x, [](S y) { return y.op("Round"); }); });
  t["trunc"] = pointwise(+[](S x) { return where_float(x, truncated); });
  t["frac"] = pointwise(+[](S x) { return x - truncated(x); });
  t["sign"] = t["sgn"] = pointwise(
      +[](S x) { return choose(x > 0, x.like(1), choose(x < 0, x.like(-1), x.like(0))); });
  t["round_decimals"] = pointwise(+[](S x, S up, S down) {
    const Symbol scaled = x * up;
    return choose(is_inf(scaled), x, (scaled / down).op("Round") * down / up);
  });
  t["copysign"] = pointwise(
      +[](S a, S b) { return a.op("Abs") * choose(is_negative(b), a.like(-1), a.like(1)); });
  t["mse_loss"] = pointwise(+[](S x, S target) { return (x - target).op("Pow", {x.like(2)}); });
  t["conj"] = pointwise(+[](S x) { return x; });
}

void add_transcendental(Translations& t) {
  t["exp2"] = pointwise(+[](S x) { return x.like(2).op("Pow", {x}); });
  // Unlike exp(x) - 1, this keeps the digits of a small x.
  t["expm1"] = pointwise(+[](S x) { return (x * 0.5).op("Tanh") * (x.op("Exp") + 1); });
  t["erfc"] = pointwise(complementary_error_function);
  t["log1p"] = pointwise(log_of_one_plus);
  t["log2"] = pointwise(+[](S x) { return x.op("Log") * std::numbers::log2e; });
  t["log10"] = pointwise(+[](S x) { return x.op("Log") * std::numbers::log10e; });
  t["logit"] = pointwise(+[](S x) { return (x / (1 - x)).op("Log"); });
  t["atan2"] = pointwise(angle_of);
  t["xlogy"] = pointwise(+[](S a, S b) {
    return a *
           choose(equals(a, a.like(0)).op("And", {is_nan(b).op("Not")}), b.like(1), b).op("Log");
  });
  t["logaddexp"] = pointwise(+[](S a, S b) {
    return at_least(a, b) + (-choose(equals(a, b), a.like(0), a - b).op("Abs")).op("Softplus");
  });
  t["sinc"] = pointwise(+[](S x) {
    const Symbol is_zero = equals(x, x.like(0));
    const Symbol angle = choose(is_zero, x.like(1), x) * std::numbers::pi;
    return choose(is_zero, x.like(1), angle.op("Sin") / angle);
  });
}

void add_activation_functions(Translations& t) {
  t["silu"] = pointwise(+[](S x) { return x * x.op("Sigmoid"); });
  t["glu"] = pointwise(+[](S x, S gate) { return x * gate.op("Sigmoid"); });
  t["logsigmoid"] = pointwise(+[](S x) { return -(-x).op("Softplus"); });
  t["relu"] = pointwise(
      +[](S x) { return is_floating_point(x.dtype) ? x.op("Relu") : at_least(x, x.like(0)); });
  t["prelu"] = pointwise(+[](S x, S slope) { return x.op("PRelu", {slope}); });
  t["gelu_tanh"] = [](const Op& op) { return op[0].op("Gelu", {}, {{"approximate", "tanh"}}); };
  t["hardsigmoid"] = [](const Op& op) { return op[0].op("HardSigmoid", {}, {{"alpha", 1.0 / 6}}); };
  t["leaky_relu"] = [](const Op& op) {
    return op[0].op("LeakyRelu", {}, {{"alpha", op.parameter(1)}});
  };
  t["elu"] = [](const Op& op) { return op[0].op("Elu", {}, {{"alpha", op.parameter(1)}}); };
  t["softplus"] = [](const Op& op) {
    const Symbol x = op[0];
    const double beta = op.parameter(1);
    const double threshold = op.parameter(2);
    if (beta == 1 && threshold >= 20) return x.op("Softplus");
    const Symbol scaled = x * beta;
    return choose(scaled > threshold, x, scaled.op("Softplus") / beta);
  };
}

void add_choices(Translations& t) {
  t["eq"] = same_as("Equal", true);
  t["lt"] = same_as("Less", true);
  t["le"] = same_as("LessOrEqual", true);
  t["gt"] = same_as("Greater", true);
  t["ge"] = same_as("GreaterOrEqual", true);
  t["ne"] = pointwise(+[](S a, S b) { return equals(a, b).op("Not"); });
  t["isnan"] = pointwise(is_nan);
  t["isinf"] = pointwise(is_inf);
  t["isfinite"] = pointwise(+[](S x) { return is_nan(x).op("Or", {is_inf(x)}).op("Not"); });
  t["nan_to_num"] = pointwise(+[](S x, S nan, S highest, S lowest) {
    return choose(is_nan(x), nan, choose(is_inf(x), choose(x > 0, highest, lowest), x));
  });
  t["logical_not"] = logical("Not");
  t["logical_and"] = logical("And");
  t["logical_or"] = logical("Or");
  t["logical_xor"] = logical("Xor");
  t["bitwise_not"] = bitwise("Not", "BitwiseNot");
  t["bitwise_and"] = bitwise("And", "BitwiseAnd");
  t["bitwise_or"] = bitwise("Or", "BitwiseOr");
  t["bitwise_xor"] = bitwise("Xor", "BitwiseXor");
  t["clamp"] = t["clamp_tensor"] = clamping(true, true);
  t["clamp_min"] = t["clamp_min_tensor"] = clamping(true, false);
  t["clamp_max"] = t["clamp_max_tensor"] = clamping(false, true);
  const auto choosing = [](int64_t condition, int64_t chosen, int64_t otherwise) {
    return [=](const Op& op) {
      const DType dtype = arithmetic_dtype(op.result().dtype());
      return choose(op.as(condition, bool_), op.as(chosen, dtype), op.as(otherwise, dtype));
    };
  };
  t["where"] = choosing(2, 0, 1);
  t["masked_fill"] = choosing(1, 2, 0);
}

}  // namespace

void add_elementwise_translations(Translations& t) {
  for (const auto& [name, type] :
       std::initializer_list<std::pair<const char*, const char*>>{{"abs", "Abs"},
                                                                  {"acos", "Acos"},
                                                                  {"acosh", "Acosh"},
                                                                  {"add", "Add"},
                                                                  {"asin", "Asin"},
                                                                  {"asinh", "Asinh"},
                                                                  {"atan", "Atan"},
                                                                  {"atanh", "Atanh"},
                                                                  {"cos", "Cos"},
                                                                  {"cosh", "Cosh"},
                                                                  {"div", "Div"},
                                                                  {"erf", "Erf"},
                                                                  {"exp", "Exp"},
                                                                  {"gelu", "Gelu"},
                                                                  {"hardswish", "HardSwish"},
                                                                  {"log", "Log"},
                                                                  {"maximum", "Max"},
                                                                  {"minimum", "Min"},
                                                                  {"mish", "Mish"},
                                                                  {"mul", "Mul"},
                                                                  {"neg", "Neg"},
                                                                  {"pow", "Pow"},
                                                                  {"reciprocal", "Reciprocal"},
                                                                  {"selu", "Selu"},
                                                                  {"sigmoid", "Sigmoid"},
                                                                  {"sin", "Sin"},
                                                                  {"sinh", "Sinh"},
                                                                  {"sqrt", "Sqrt"},
                                                                  {"sub", "Sub"},
                                                                  {"tan", "Tan"},
                                                                  {"tanh", "Tanh"}}) {
    t[name] = same_as(type);
  }
  add_arithmetic(t);
  add_transcendental(t);
  add_activation_functions(t);
  add_choices(t);
}

}  // namespace retape::onnx
