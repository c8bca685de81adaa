#include "retape/kernels/random.h"

#include <cmath>
#include <numbers>

#include "creation/finish.h"
#include "families.h"
#include "retape/core/layout.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using detail::as_leaf;

/// Claims the random bits that fill `values`.
GeneratorState claim(Generator* generator, const Tensor& values) {
  const int64_t blocks = (values.numel() * values.element_size() + 15) / 16;
  return (generator ? *generator : default_generator()).reserve(blocks);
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
  if (values.numel() > 0) kernel.on(values)(values, claim(options.generator, values));
  return values;
}

Tensor uniform(const char* op, const Shape& shape, double from, double to,
               const RandomOptions& options) {
  RETAPE_CHECK(from <= to && std::isfinite(to - from), ValueError,
               "{}: expected finite bounds in rising order, got {} and {}", op, from, to);
  const DType dtype = inexact_dtype(op, options);
  Tensor values = draw(kernels::uniform, op, shape, options);
  const bool scaled = from != 0 || to != 1;
  if (scaled) values.mul_(to - from).add_(from);
  if (scaled || values.dtype() != to_real(dtype)) {
    // Rounding may reach the upper bound, which is excluded.
    values = values.to(to_real(dtype));
    values = where(values >= to, from, values);
  }
  return is_complex(dtype) ? values.view_as_complex().detach() : values;
}

Tensor gaussian(const char* op, const Shape& shape, double mean, double std,
                const RandomOptions& options) {
  RETAPE_CHECK(std >= 0, ValueError, "{}: the standard deviation cannot be negative, got {}", op,
               std);
  const DType dtype = inexact_dtype(op, options);
  const Tensor values = draw(kernels::normal, op, shape, options);
  // A complex number's variance is the sum of its parts'.
  const double scale = is_complex(dtype) ? std / std::numbers::sqrt2 : std;
  if (scale != 1) values.mul_(scale);
  if (mean != 0) values.add_(mean);
  return is_complex(dtype) ? values.view_as_complex().detach() : values.to(dtype);
}

Tensor integers(const Shape& shape, int64_t low, uint64_t range, const RandomOptions& options) {
  Tensor values = empty(shape, {int64, options.device});
  if (values.numel() > 0) {
    kernels::random_integers.on(values)(values, claim(options.generator, values), low, range);
  }
  return values;
}

void check_integers_fit(const char* op, int64_t lowest, int64_t highest, DType dtype) {
  RETAPE_CHECK(!is_complex(dtype), DTypeError, "{}: it is not defined for {}", op, dtype);
  const Tensor bounds = tensor({lowest, highest});
  RETAPE_CHECK((bounds.to(dtype).to(int64) != bounds).sum().item<int64_t>() == 0, ValueError,
               "{}: {} cannot hold the integers from {} to {}", op, dtype, lowest, highest);
}

Tensor laid_out_like(const Tensor& model, const Tensor& values, const RandomOptions& options) {
  if (model.is_contiguous()) return as_leaf(values, options.requires_grad);
  return as_leaf(empty_like(model, values.options()).copy_(values), options.requires_grad);
}

}  // namespace

Tensor rand(const Shape& shape, const RandomOptions& options) {
  return as_leaf(uniform("rand", shape, 0, 1, options), options.requires_grad);
}

Tensor randn(const Shape& shape, const RandomOptions& options) {
  return as_leaf(gaussian("randn", shape, 0, 1, options), options.requires_grad);
}

Tensor rand_like(const Tensor& input, const RandomOptions& options) {
  const Tensor values = uniform("rand_like", input.shape(), 0, 1, detail::like(input, options));
  return laid_out_like(input, values, options);
}

Tensor randn_like(const Tensor& input, const RandomOptions& options) {
  const Tensor values = gaussian("randn_like", input.shape(), 0, 1, detail::like(input, options));
  return laid_out_like(input, values, options);
}

const Tensor& Tensor::uniform_(double from, double to, const GeneratorOptions& options) const {
  return copy_(uniform("uniform_", shape(), from, to, {options.generator, dtype(), device()}));
}

const Tensor& Tensor::normal_(double mean, double std, const GeneratorOptions& options) const {
  return copy_(gaussian("normal_", shape(), mean, std, {options.generator, dtype(), device()}));
}

Tensor randint(int64_t low, int64_t high, const Shape& shape, const RandomOptions& options) {
  RETAPE_CHECK(low < high, ValueError, "randint: low must be below high, got {} and {}", low, high);
  detail::checked_numel("randint", shape);
  const DType dtype = options.dtype.value_or(int64);
  if (dtype != int64) check_integers_fit("randint", low, high - 1, dtype);
  const Tensor values = integers(shape, low, static_cast<uint64_t>(high) - low, options);
  return as_leaf(values.to(dtype), options.requires_grad);
}

Tensor randperm(int64_t n, const RandomOptions& options) {
  RETAPE_CHECK(n >= 0, ValueError, "randperm: n cannot be negative, got {}", n);
  const DType dtype = options.dtype.value_or(int64);
  if (dtype != int64 && n > 0) check_integers_fit("randperm", 0, n - 1, dtype);
  // Sorting random keys gives the same order on every device.
  const Tensor keys = integers(n, INT64_MIN, UINT64_MAX, options);
  return as_leaf(keys.argsort().to(dtype), options.requires_grad);
}

void detail::register_random_ops() {
  OpFamily("random").add_composites(
      {"rand", "randn", "rand_like", "randn_like", "uniform", "normal", "randint", "randperm"});
}

}  // namespace retape
