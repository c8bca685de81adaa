// Ops that draw a new tensor of a given shape.

#include "random/draw.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "creation/finish.h"
#include "families.h"
#include "retape/core/layout.h"
#include "retape/kernels/random.h"
#include "retape/ops/attributes.h"
#include "retape/ops/check_values.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using detail::as_leaf;
using detail::check_values;

Generator& generator_of(const RandomOptions& options) {
  return options.generator ? *options.generator : default_generator();
}

DType inexact_dtype(const char* op, const RandomOptions& options) {
  const DType dtype = options.dtype.value_or(get_default_dtype());
  RETAPE_CHECK(is_inexact(dtype), DTypeError, "{}: it is not defined for {}; use randint", op,
               dtype);
  return dtype;
}

/// Float32 or float64 numbers from a kernel, in pairs along a further dim for a complex dtype.
template <class Table>
Tensor draw(const Table& kernel, const char* op, Shape shape, const RandomOptions& options) {
  const DType dtype = inexact_dtype(op, options);
  detail::checked_numel(op, shape);
  if (is_complex(dtype)) shape.push_back(2);
  Tensor values = empty(shape, {detail::widened(to_real(dtype)), options.device});
  if (values.numel() > 0) kernel.on(values)(values, generator_of(options));
  return values;
}

Tensor integers(const Shape& shape, int64_t low, uint64_t range, const RandomOptions& options) {
  Tensor values = empty(shape, {int64, options.device});
  if (values.numel() > 0) {
    kernels::random_integers.on(values)(values, generator_of(options), low, range);
  }
  return values;
}

/// The numbers that a floating-point dtype has.
struct Grid {
  static Grid of(DType dtype) {
    switch (dtype) {
      case float16: return {11, 15};
      case bfloat16: return {8, 127};
      case float32: return {24, 127};
      default: return {53, 1023};
    }
  }

  double largest() const { return std::ldexp(2 - std::ldexp(1, 1 - digits), top_exponent); }

  double rounded_up(double x) const {
    const double step = std::ldexp(1, std::max(std::ilogb(x), 1 - top_exponent) + 1 - digits);
    return std::ceil(x / step) * step;
  }

  int digits;
  int top_exponent;
};

void check_integers_fit(const char* op, int64_t lowest, int64_t highest, DType dtype) {
  RETAPE_CHECK(!is_complex(dtype), DTypeError, "{}: it is not defined for {}", op, dtype);
  const Tensor bounds = tensor({lowest, highest}, {.device = "cpu"});
  check_values(bounds.to(dtype).to(int64) == bounds, "the dtype cannot hold the integers", [&] {
    detail::fail<ValueError>("{}: {} cannot hold the integers from {} to {}", op, dtype, lowest,
                             highest);
  });
}

int64_t last_exact_integer(DType dtype) {
  if (is_inexact(dtype)) return int64_t{1} << Grid::of(dtype).digits;
  if (dtype == bool_ || dtype == uint8) return dtype == bool_ ? 1 : UINT8_MAX;
  return INT64_MAX >> (64 - 8 * element_size(dtype));
}

Tensor laid_out_as(const Tensor& model, const Tensor& values) {
  return model.is_contiguous() ? values : empty_like(model, values.options()).copy_(values);
}

/// The base of ops that draw a new tensor, whose shape is given or is that of their input.
struct Draw {
  static constexpr bool gives_constants = true;
  static constexpr bool random = true;
  RandomOptions options;
};

/// The batching rule of an op whose result has the attribute `shape`.
template <class Op>
Tensor draw_batch(Op op, const BatchContext& b) {
  op.shape.insert(0, b.size());
  return call(op);
}

struct Rand : Draw {
  static constexpr const char* name = "rand";
  Shape shape;

  Tensor forward() const { return detail::draw_uniform(name, shape, 0, 1, options); }
  TensorList batch(const BatchContext& b) const { return draw_batch(*this, b); }
};

struct Randn : Draw {
  static constexpr const char* name = "randn";
  Shape shape;
  double mean = 0;
  double std = 1;
  const char* op = name;

  Tensor forward() const { return detail::draw_normal(op, shape, mean, std, options); }
  TensorList batch(const BatchContext& b) const { return draw_batch(*this, b); }
  void attributes(AttributeVisitor& a) const {
    a("mean", mean);
    a("std", std);
  }
};

template <bool is_normal>
struct DrawLike : Draw {
  static constexpr const char* name = is_normal ? "randn_like" : "rand_like";
  static constexpr Batching batching = Batching::stacked;

  Tensor forward(const Tensor& x) const {
    const auto distribution = is_normal ? detail::draw_normal : detail::draw_uniform;
    return laid_out_as(x, distribution(name, x.shape(), 0, 1, detail::like(x, options)));
  }
};

struct Randint : Draw {
  static constexpr const char* name = "randint";
  int64_t low;
  int64_t high;
  Shape shape;

  Tensor forward() const { return detail::draw_integers(name, shape, low, high, options); }
  TensorList batch(const BatchContext& b) const { return draw_batch(*this, b); }
};

struct RandintLike : Draw {
  static constexpr const char* name = "randint_like";
  static constexpr Batching batching = Batching::stacked;
  int64_t low;
  int64_t high;

  Tensor forward(const Tensor& x) const {
    return laid_out_as(x,
                       detail::draw_integers(name, x.shape(), low, high, detail::like(x, options)));
  }
};

struct Randperm : Draw {
  static constexpr const char* name = "randperm";
  int64_t n;

  Tensor forward() const {
    RETAPE_CHECK(n >= 0, ValueError, "randperm: n cannot be negative, got {}", n);
    const DType dtype = options.dtype.value_or(int64);
    RETAPE_CHECK(dtype != bool_, DTypeError, "randperm: it is not defined for bool");
    if (dtype != int64) check_integers_fit("randperm", 0, std::max<int64_t>(n - 1, 0), dtype);
    // Sorting random keys gives the same order on every device.
    const Tensor keys = integers(n, INT64_MIN, UINT64_MAX, options);
    return keys.argsort().to(dtype);
  }
};

}  // namespace

Tensor detail::draw_uniform(const char* op, const Shape& shape, double from, double to,
                            const RandomOptions& options) {
  RETAPE_CHECK(from <= to && std::isfinite(to - from), ValueError,
               "{}: expected finite bounds in rising order, got {} and {}", op, from, to);
  const DType dtype = inexact_dtype(op, options);
  const Grid grid = Grid::of(to_real(dtype));
  RETAPE_CHECK(std::max(-from, to) <= grid.largest(), ValueError,
               "{}: {} cannot hold the bounds {} and {}", op, dtype, from, to);
  Tensor values = draw(kernels::uniform, op, shape, options);
  const bool scaled = from != 0 || to != 1;
  if (to - from > Grid::of(values.dtype()).largest()) {
    values.mul_((to - from) / 2).add_(from / 2).mul_(2);
  } else if (scaled) {
    values.mul_(to - from).add_(from);
  }
  if (scaled || values.dtype() != to_real(dtype)) {
    // Rounding may pass the lower bound, and reach the upper one, which is excluded.
    values = values.to(to_real(dtype));
    const double lowest = grid.rounded_up(from) < to ? grid.rounded_up(from) : from;
    if (lowest != from) values.clamp_min_(lowest);
    values = where(values >= to, lowest, values);
  }
  return is_complex(dtype) ? values.view_as_complex().detach() : values;
}

Tensor detail::draw_normal(const char* op, const Shape& shape, double mean, double std,
                           const RandomOptions& options) {
  RETAPE_CHECK(std >= 0, ValueError, "{}: the standard deviation cannot be negative, got {}", op,
               std);
  // As in PyTorch, where there is nothing to draw the dtype does not matter.
  if (detail::checked_numel(op, shape) == 0) return empty(shape, {options.dtype, options.device});
  const DType dtype = inexact_dtype(op, options);
  const Tensor values = draw(kernels::normal, op, shape, options);
  // A complex number's variance is the sum of its parts'.
  const double scale = is_complex(dtype) ? std / std::numbers::sqrt2 : std;
  if (scale != 1) values.mul_(scale);
  if (mean != 0) values.add_(mean);
  return is_complex(dtype) ? values.view_as_complex().detach() : values.to(dtype);
}

Tensor detail::draw_integers(const char* op, const Shape& shape, int64_t low,
                             std::optional<int64_t> high, const RandomOptions& options) {
  RETAPE_CHECK(!high || low < *high, ValueError, "{}: low must be below high, got {} and {}", op,
               low, *high);
  detail::checked_numel(op, shape);
  const DType dtype = options.dtype.value_or(int64);
  const int64_t highest = high ? *high - 1 : std::max(low, last_exact_integer(dtype));
  if (dtype != int64) check_integers_fit(op, low, highest, dtype);
  // All 2^64 integers are one too many to count, so the last is left out.
  const uint64_t range = std::min(static_cast<uint64_t>(highest) - low, UINT64_MAX - 1) + 1;
  return integers(shape, low, range, options).to(dtype);
}

Tensor rand(const Shape& shape, const RandomOptions& options) {
  return as_leaf(call(Rand{{options}, shape}), options.requires_grad);
}

Tensor randn(const Shape& shape, const RandomOptions& options) {
  return as_leaf(call(Randn{{options}, shape}), options.requires_grad);
}

Tensor rand_like(const Tensor& input, const RandomOptions& options) {
  return as_leaf(call(DrawLike<false>{{options}}, input), options.requires_grad);
}

Tensor randn_like(const Tensor& input, const RandomOptions& options) {
  return as_leaf(call(DrawLike<true>{{options}}, input), options.requires_grad);
}

Tensor normal(double mean, double std, const Shape& shape, const RandomOptions& options) {
  return as_leaf(call(Randn{{options}, shape, mean, std, "normal"}), options.requires_grad);
}

Tensor randint(int64_t low, int64_t high, const Shape& shape, const RandomOptions& options) {
  return as_leaf(call(Randint{{options}, low, high, shape}), options.requires_grad);
}

Tensor randint_like(const Tensor& input, int64_t low, int64_t high, const RandomOptions& options) {
  return as_leaf(call(RandintLike{{options}, low, high}, input), options.requires_grad);
}

Tensor randperm(int64_t n, const RandomOptions& options) {
  return as_leaf(call(Randperm{{options}, n}), options.requires_grad);
}

void detail::register_draw_ops() {
  OpFamily("random")
      .add<Rand, Randn, DrawLike<false>, DrawLike<true>, Randint, RandintLike, Randperm>();
}

}  // namespace retape
