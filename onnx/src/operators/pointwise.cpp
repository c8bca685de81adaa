#include "import/operator.h"

namespace retape::onnx {
namespace {

using OfTensor = Tensor (*)(const Tensor&);
using OfOperands = Tensor (*)(const Operand&, const Operand&);

/// A constant goes in as a plain number where it can, which spares making a tensor.
template <class Function>
Tensor on_operands(const Call& c, const Function& function) {
  if (const auto b = c.number(1); b && b->dtype() != bool_) return function(c[0], *b);
  if (const auto a = c.number(0); a && a->dtype() != bool_) return function(*a, c[1]);
  return function(c[0], c[1]);
}

Tensor quotient(const Operand& a, const Operand& b) {
  const bool is_whole = is_integer(a->dtype()) && is_integer(b->dtype());
  return div(a, b, {.rounding_mode = is_whole ? RoundingMode::trunc : RoundingMode::none});
}

/// Exporters write a distance as the root of a sum, perhaps clipped at zero.
bool may_be_distance(const Node& n) {
  return n.first_maker() == "ReduceSum" || n.first_maker() == "Clip" || n.first_maker() == "Max";
}

/// As for `norm`, the slope at zero is 0. An infinite one would make all forces NaN.
Tensor distance_of(const Tensor& squares, FunctionRef<Tensor(const Tensor&)> root) {
  const Tensor is_zero = squares == 0;
  return where(is_zero, 0, root(where(is_zero, 1, squares)));
}

Kernel square_root(Node& n) {
  return [is_distance = may_be_distance(n)](Call& c) {
    return is_distance ? distance_of(c[0], [](const Tensor& x) { return x.sqrt(); }) : c[0].sqrt();
  };
}

Kernel power(Node& n) {
  return [is_distance = may_be_distance(n)](Call& c) {
    const Tensor base = c[0];
    const Value& given = c.value(1);
    const bool is_number =
        given.on_host && given.tensor.numel() == 1 && given.tensor.dim() <= base.dim();
    if (!is_number) return base.pow(c[1]).to(base.dtype());
    const Scalar exponent = c.scalar(1);
    const auto raised = [&](const Tensor& x) { return x.pow(exponent).to(x.dtype()); };
    const bool is_root = exponent.to<double>() > 0 && exponent.to<double>() < 1;
    return is_distance && is_root ? distance_of(base, raised) : raised(base);
  };
}

Tensor folded(const Call& c, OfOperands combine) {
  Tensor result = c[0];
  for (int64_t i = 1; i < c.size(); ++i) result = combine(result, c[i]);
  return result;
}

Tensor sum_of(const Operand& a, const Operand& b) { return add(a, b); }

TensorList clip(Call& c) {
  const auto bound = [&](int64_t i) {
    const std::optional<Scalar> number = c.has(i) ? c.number(i) : std::nullopt;
    return number ? Bound(*number) : Bound(c.optional(i));
  };
  return c.has(1) || c.has(2) ? c[0].clamp(bound(1), bound(2)) : c[0];
}

TensorList parametric_relu(Call& c) {
  const Tensor x = c[0];
  return where(x > 0, x, x * c[1]);
}

/// An operator of one input and one number.
void add_with_alpha(Operators& table, const char* name, double fallback,
                    Tensor (*function)(const Tensor&, double)) {
  table.add(name, [=](Node& n) -> Kernel {
    return [function, alpha = n.real("alpha", fallback)](Call& c) { return function(c[0], alpha); };
  });
}

void add_unary(Operators& table) {
  const auto add = [&](const char* name, auto function) {
    table.add(name, [=](Node& /*n*/) -> Kernel {
      return [=](Call& c) { return std::invoke(function, c[0]); };
    });
  };
  using Method = Tensor (Tensor::*)() const;
  for (const auto& [name, method] :
       std::initializer_list<std::pair<const char*, Method>>{{"Abs", &Tensor::abs},
                                                             {"Acos", &Tensor::acos},
                                                             {"Acosh", &Tensor::acosh},
                                                             {"Asin", &Tensor::asin},
                                                             {"Asinh", &Tensor::asinh},
                                                             {"Atan", &Tensor::atan},
                                                             {"Atanh", &Tensor::atanh},
                                                             {"BitwiseNot", &Tensor::bitwise_not},
                                                             {"Ceil", &Tensor::ceil},
                                                             {"Cos", &Tensor::cos},
                                                             {"Cosh", &Tensor::cosh},
                                                             {"Erf", &Tensor::erf},
                                                             {"Exp", &Tensor::exp},
                                                             {"Expm1", &Tensor::expm1},
                                                             {"Floor", &Tensor::floor},
                                                             {"IsNaN", &Tensor::isnan},
                                                             {"Log", &Tensor::log},
                                                             {"Log1p", &Tensor::log1p},
                                                             {"Neg", &Tensor::neg},
                                                             {"Not", &Tensor::logical_not},
                                                             {"Reciprocal", &Tensor::reciprocal},
                                                             {"Relu", &Tensor::relu},
                                                             {"Sigmoid", &Tensor::sigmoid},
                                                             {"Sign", &Tensor::sign},
                                                             {"Sin", &Tensor::sin},
                                                             {"Sinh", &Tensor::sinh},

                                                             {"Tan", &Tensor::tan},
                                                             {"Tanh", &Tensor::tanh}}) {
    add(name, method);
  }
  // It is not in the standard, but Keras writes it for GELU.
  add("Erfc", Method{&Tensor::erfc});
  add("HardSwish", OfTensor{hardswish});
  add("Mish", OfTensor{mish});
  add("Softsign", OfTensor{softsign});
  add("Round", +[](const Tensor& x) { return x.round(); });
  // Above 40, softplus equals its argument even in float64.
  add("Softplus", +[](const Tensor& x) { return softplus(x, {.threshold = 40}); });
}

void add_binary(Operators& table) {
  const auto add = [&](const char* name, OfOperands function) {
    table.add(name, [=](Node& /*n*/) -> Kernel {
      return [=](Call& c) { return on_operands(c, function); };
    });
  };
  add("Add", sum_of);
  add("Sub", [](const Operand& a, const Operand& b) { return sub(a, b); });
  add("Mul", mul);
  add("Div", quotient);
  add("Equal", eq);
  add("Less", lt);
  add("LessOrEqual", le);
  add("Greater", gt);
  add("GreaterOrEqual", ge);
  add("And", logical_and);
  add("Or", logical_or);
  add("Xor", logical_xor);
  add("BitwiseAnd", bitwise_and);
  add("BitwiseOr", bitwise_or);
  add("BitwiseXor", bitwise_xor);
  table.add("Pow", power);
  table.add("Mod", [](Node& n) -> Kernel {
    const OfOperands function = n.flag("fmod") ? OfOperands{fmod} : OfOperands{remainder};
    return [=](Call& c) { return on_operands(c, function); };
  });
  table.add("BitShift", [](Node& n) -> Kernel {
    return [right = n.choice<bool>("direction", {"LEFT", "RIGHT"})](Call& c) {
      return right ? c[0].bitwise_right_shift(c[1]) : c[0].bitwise_left_shift(c[1]);
    };
  });
  table.add("Max", [](Call& c) -> TensorList { return folded(c, maximum); });
  table.add("Min", [](Call& c) -> TensorList { return folded(c, minimum); });
  table.add("Sum", [](Call& c) -> TensorList { return folded(c, sum_of); });
  table.add("Mean", [](Call& c) -> TensorList { return folded(c, sum_of) / c.size(); });
}

void add_activations(Operators& table) {
  add_with_alpha(table, "Celu", 1, [](const Tensor& x, double a) { return celu(x, {a}); });
  add_with_alpha(table, "Elu", 1, [](const Tensor& x, double a) { return elu(x, {a}); });
  add_with_alpha(table, "LeakyRelu", 0.01F,
                 [](const Tensor& x, double a) { return leaky_relu(x, {a}); });
  add_with_alpha(table, "ThresholdedRelu", 1,
                 [](const Tensor& x, double a) { return threshold(x, a, 0); });
  add_with_alpha(table, "Swish", 1, [](const Tensor& x, double a) {
    return a == 1 ? silu(x) : x * (x * a).sigmoid();
  });
  table.add("PRelu", parametric_relu, {.weights = inputs_at(1)});
  table.add("Selu", [](Node& n) -> Kernel {
    const double alpha = n.real("alpha", 1.67326319217681884765625);
    const double gamma = n.real("gamma", 1.05070102214813232421875);
    return [=](Call& c) { return elu(c[0], {alpha}) * gamma; };
  });
  table.add("HardSigmoid", [](Node& n) -> Kernel {
    const double alpha = n.real("alpha", 0.2F);
    const double beta = n.real("beta", 0.5);
    return [=](Call& c) { return (c[0] * alpha + beta).clamp(0, 1); };
  });
  table.add("Gelu", [](Node& n) -> Kernel {
    const GeluOptions options = {n.choice<GeluApproximation>("approximate", {"none", "tanh"})};
    return [=](Call& c) { return gelu(c[0], options); };
  });
  table.add("Shrink", [](Node& n) -> Kernel {
    return [bias = n.real("bias", 0), limit = n.real("lambd", 0.5)](Call& c) {
      const Tensor x = c[0];
      return where(x < -limit, x + bias, where(x > limit, x - bias, 0)).to(x.dtype());
    };
  });
}

}  // namespace

void add_pointwise_operators(Operators& table) {
  add_unary(table);
  add_binary(table);
  add_activations(table);
  table.add("Sqrt", square_root);
  table.add("Clip", clip);
  table.add("Where", [](Call& c) -> TensorList { return where(c[0], c[1], c[2]); });
  table.add("IsInf", [](Node& n) -> Kernel {
    const bool negative = n.flag("detect_negative", true);
    const bool positive = n.flag("detect_positive", true);
    return [=](Call& c) { return (c[0].isneginf() & negative) | (c[0].isposinf() & positive); };
  });
  // The attributes that these two ignore concern 8-bit floats.
  table.add("Cast", [](Node& n) -> Kernel {
    n.ignore({"saturate", "round_mode"});
    const std::optional<DType> dtype = n.dtype("to");
    n.require(dtype.has_value(), "without a type");
    return [to = *dtype](Call& c) { return c[0].to(*c.options(to).dtype); };
  });
  table.add("CastLike", [](Node& n) -> Kernel {
    n.ignore({"saturate", "round_mode"});
    return [](Call& c) { return c[0].to(c[1].dtype()); };
  });
}

}  // namespace retape::onnx
