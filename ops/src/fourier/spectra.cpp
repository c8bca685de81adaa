// The frequencies and the order of a spectrum's terms, windows, and numbers in polar form.

#include <numbers>

#include "composition.h"
#include "creation/finish.h"
#include "families.h"
#include "retape/core/limits.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

Tensor rolled_by_halves(const char* op, const Tensor& x, const Dims& dims, int64_t direction) {
  const auto chosen = detail::DimSet::or_all(op, dims, x.dim());
  Shape shifts;
  Dims along;
  for (int64_t d = 0; d < x.dim(); ++d) {
    if (!chosen.contains(d)) continue;
    shifts.push_back(direction * (x.size(d) / 2));
    along.push_back(d);
  }
  return along.empty() ? x.clone() : x.roll(shifts, along);
}

/// 0, 1 and so on in float64, for a table of `n` samples that is rounded only at the end.
Tensor sample_numbers(const char* op, int64_t n, int64_t count, const TensorOptions& options) {
  RETAPE_CHECK(n >= 0 && n <= detail::max_numel, ValueError,
               "{}: the length must be from 0 to 2^48, got {}", op, n);
  RETAPE_CHECK(is_floating_point(options.dtype.value_or(float32)), DTypeError,
               "{}: expected a floating-point dtype, got {}", op, *options.dtype);
  return arange(count, {float64, options.device});
}

Tensor rounded_table(const Tensor& values, const TensorOptions& options) {
  return detail::as_leaf(values.to(options.dtype.value_or(get_default_dtype())),
                         options.requires_grad);
}

Tensor cosine_window(const char* op, int64_t length, bool periodic, double alpha, double beta,
                     const TensorOptions& options) {
  const Tensor k = sample_numbers(op, length, length, options);
  if (length <= 1) return rounded_table(ones_like(k), options);
  const double step = 2 * std::numbers::pi / static_cast<double>(periodic ? length : length - 1);
  return rounded_table(k.mul_(step).cos_().mul_(-beta).add_(alpha), options);
}

}  // namespace

Tensor fft::fftshift(const Tensor& input, const Dims& dims) {
  const auto body = [=](const Tensor& x) { return rolled_by_halves("fftshift", x, dims, 1); };
  return detail::composed<"fftshift">(body, input);
}

Tensor fft::ifftshift(const Tensor& input, const Dims& dims) {
  const auto body = [=](const Tensor& x) { return rolled_by_halves("ifftshift", x, dims, -1); };
  return detail::composed<"ifftshift">(body, input);
}

Tensor fft::fftfreq(int64_t n, double d, const TensorOptions& options) {
  const Tensor k = sample_numbers("fftfreq", n, n, options);
  k.slice(0, (n + 1) / 2).sub_(n);
  return rounded_table(k.div_(static_cast<double>(n) * d), options);
}

Tensor fft::rfftfreq(int64_t n, double d, const TensorOptions& options) {
  const Tensor k = sample_numbers("rfftfreq", n, n / 2 + 1, options);
  return rounded_table(k.div_(static_cast<double>(n) * d), options);
}

Tensor hann_window(int64_t window_length, bool periodic, const TensorOptions& options) {
  return cosine_window("hann_window", window_length, periodic, 0.5, 0.5, options);
}

Tensor hamming_window(int64_t window_length, bool periodic, double alpha, double beta,
                      const TensorOptions& options) {
  return cosine_window("hamming_window", window_length, periodic, alpha, beta, options);
}

Tensor polar(const Tensor& abs, const Tensor& angle) {
  RETAPE_CHECK(abs.dtype() == angle.dtype() && (abs.dtype() == float32 || abs.dtype() == float64),
               DTypeError, "polar: expected two float32 or two float64 tensors, got {} and {}",
               abs.dtype(), angle.dtype());
  detail::broadcast_shapes("polar", abs.shape(), angle.shape());
  return complex(abs * angle.cos(), abs * angle.sin());
}

void detail::register_fourier_spectrum_ops() {
  OpFamily("fourier").add_composites(
      {"fftshift", "ifftshift", "fftfreq", "rfftfreq", "hann_window", "hamming_window", "polar"});
}

}  // namespace retape
