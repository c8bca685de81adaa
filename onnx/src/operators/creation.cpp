// Operators that make a tensor, with fixed or with random elements.

#include <cmath>

#include "import/operator.h"

namespace retape::onnx {
namespace {

Kernel constant_of_shape(Node& n) {
  const Tensor given = n.has("value") ? n.tensor("value") : Tensor();
  n.require(!given.defined() || given.numel() == 1, "with several values");
  const DType dtype = given.defined() ? given.dtype() : float32;
  const Scalar value = given.defined() ? given.item() : 0;
  return [=](Call& c) {
    // A mask's lowest number must become infinite, not an error, in a narrower module.
    const TensorOptions options = c.options(dtype);
    return full(c.integers(0), value, {dtype, options.device}).to(*options.dtype);
  };
}

Kernel range(Node& n) {
  n.ignore({"stash_type"});
  return [](Call& c) {
    const double steps =
        (c.scalar(1).to<double>() - c.scalar(0).to<double>()) / c.scalar(2).to<double>();
    RETAPE_CHECK(std::abs(steps) < 0x1p62, ValueError, "its steps never reach the limit");
    const Tensor start = c[0];
    const DType wide = detail::widened(start.dtype());
    const Tensor counts = arange(static_cast<int64_t>(std::max(std::ceil(steps), 0.0)),
                                 {.dtype = wide, .device = start.device()});
    return (counts * c[2].to(wide) + start.to(wide)).to(start.dtype());
  };
}

Kernel eye_like(Node& n) {
  return [dtype = n.dtype("dtype"), diagonal = n.integer("k", 0)](Call& c) {
    const Tensor x = c[0];
    return ones(x.shape(), dtype ? c.options(*dtype) : x.options()).triu(diagonal).tril(diagonal);
  };
}

Kernel one_hot_rows(Node& n) {
  return [axis = n.integer("axis", -1)](Call& c) {
    const Tensor indices = c[0].to(int64).unsqueeze(axis);
    const int64_t depth = c.integer(1);
    const Tensor classes = along(positions_to(depth, indices), axis, indices.dim());
    const Tensor values = c[2];
    return where(where(indices < 0, indices + depth, indices) == classes, values.select(0, 1),
                 values.select(0, 0));
  };
}

// ONNX does not say which numbers a seed gives, so all draws come from the default generator.

Kernel random_numbers(Node& n, bool is_normal, bool is_like) {
  n.ignore({"seed"});
  const double offset = n.real(is_normal ? "mean" : "low", 0);
  const double scale = is_normal ? n.real("scale", 1) : n.real("high", 1) - offset;
  return [=, dtype = n.dtype("dtype"), fixed = n.integers("shape")](Call& c) {
    const Shape sizes = is_like ? c[0].shape() : fixed;
    const TensorOptions options =
        is_like && !dtype ? c[0].options() : c.options(dtype.value_or(float32));
    return (is_normal ? randn(sizes, options) : rand(sizes, options)) * scale + offset;
  };
}

Kernel coin_flips(Node& n) {
  n.ignore({"seed"});
  return [dtype = n.dtype("dtype")](Call& c) {
    const Tensor draws = c[0].detach().bernoulli();
    return dtype ? draws.to(*c.options(*dtype).dtype) : draws;
  };
}

Kernel dropping(Node& n) {
  // Before opset 12 the ratio is an attribute, and nothing turns training on.
  n.ignore({"seed", "ratio"});
  return [](Call& c) -> TensorList {
    const Tensor x = c[0];
    if (!c.has(2) || !c.scalar(2).to<bool>()) {
      return {x, c.wants(1) ? ones_like(x, {.dtype = bool_}) : Tensor()};
    }
    const Tensor factors = dropout(ones_like(x), {.p = c.has(1) ? c.scalar(1).to<double>() : 0.5});
    return {x * factors, factors != 0};
  };
}

}  // namespace

void add_creation_operators(Operators& table) {
  // The linker takes a Constant's value itself, so only a malformed one gets here.
  table.add("Constant", [](Node& /*n*/) -> Kernel { throw Unsupported{"with several outputs"}; });
  table.add("ConstantOfShape", constant_of_shape, {.on_host = inputs_at(0)});
  table.add("Range", range, {.on_host = inputs_at(0, 1, 2)});
  table.add("EyeLike", eye_like);
  table.add("OneHot", one_hot_rows, {.on_host = inputs_at(1, 2)});
  constexpr Traits random = {.never_on_host = true};
  table.add("RandomNormal", [](Node& n) { return random_numbers(n, true, false); }, random);
  table.add("RandomNormalLike", [](Node& n) { return random_numbers(n, true, true); }, random);
  table.add("RandomUniform", [](Node& n) { return random_numbers(n, false, false); }, random);
  table.add("RandomUniformLike", [](Node& n) { return random_numbers(n, false, true); }, random);
  table.add("Bernoulli", coin_flips, random);
  table.add("Dropout", dropping, {.on_host = inputs_at(1, 2), .never_on_host = true});
}

}  // namespace retape::onnx
