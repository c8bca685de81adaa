// The transform along one dim, and the functions that are made of it.

#include <cmath>

#include "families.h"
#include "retape/core/limits.h"
#include "retape/core/make.h"
#include "retape/kernels/direct.h"
#include "retape/kernels/fft.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using fft::FftnOptions;
using fft::FftOptions;
using fft::Norm;

enum class FourierKind : uint8_t { forward, inverse, from_real, to_real };

bool is_inverse(FourierKind kind) {
  return kind == FourierKind::inverse || kind == FourierKind::to_real;
}

/// The norm that scales the opposite direction as this one scales its own.
Norm opposite(Norm norm) {
  if (norm == Norm::ortho) return norm;
  return norm == Norm::forward ? Norm::backward : Norm::forward;
}

/// `x` cut or padded with zeros at the end of a dim.
Tensor resized_along(const Tensor& x, int64_t dim, int64_t size) {
  if (size <= x.size(dim)) return size == x.size(dim) ? x : x.narrow(dim, 0, size);
  Shape margins = Shape::filled(2 * (x.dim() - dim), 0);
  margins.back() = size - x.size(dim);
  return pad(x, margins);
}

/// Multiplies the terms of half a spectrum that are their own mirror images.
void scale_unpaired_terms(const Tensor& terms, int64_t dim, int64_t length, double factor) {
  terms.slice(dim, 0, {}, length % 2 == 0 ? length / 2 : length).view_as_real().mul_(factor);
}

struct Fourier {
  static constexpr const char* name = "fft";
  static constexpr bool linear = true;
  static constexpr AutocastRule autocast = AutocastRule::float32;
  const char* op;
  FourierKind kind;
  FftOptions options;
  /// Makes a real transform the adjoint of the opposite one. They differ because a term of half a
  /// spectrum stands for its mirror image too.
  bool is_adjoint = false;

  DType precision_of(const Tensor& x) const {
    const DType dtype = is_inexact(x.dtype()) ? to_real(x.dtype()) : get_default_dtype();
    RETAPE_CHECK(dtype == float32 || dtype == float64, DTypeError,
                 "{}: it is not defined for {}; convert the tensor to float32", op, dtype);
    RETAPE_CHECK(kind != FourierKind::from_real || !x.is_complex(), DTypeError,
                 "{}: expected a real tensor, got {}", op, x.dtype());
    return dtype;
  }

  int64_t signal_length(int64_t input_size) const {
    return options.n.value_or(kind == FourierKind::to_real ? 2 * (input_size - 1) : input_size);
  }

  double scale_for(int64_t length) const {
    if (options.norm == Norm::ortho) return 1 / std::sqrt(length);
    return is_inverse(kind) == (options.norm == Norm::backward) ? 1.0 / length : 1;
  }

  Tensor forward(const Tensor& x) const {
    const DType real = precision_of(x);
    RETAPE_CHECK(x.dim() > 0, IndexError, "{}: a 0-d tensor has no dim to transform", op);
    const int64_t dim = detail::wrap_dim(op, options.dim, x.dim());
    const int64_t length = signal_length(x.size(dim));
    RETAPE_CHECK(length >= 1 && length <= detail::max_numel, ShapeError,
                 "{}: the signal's length must be from 1 to 2^48, got {} for dim {} of shape {}",
                 op, length, dim, x.shape());
    const bool from_real = kind == FourierKind::from_real;
    const bool to_real = kind == FourierKind::to_real;

    Shape shape = x.shape();
    shape[dim] = from_real ? length / 2 + 1 : length;
    detail::checked_numel(op, shape);
    Tensor result = detail::make_empty(shape, to_real ? real : to_complex(real), x.device());
    if (result.numel() == 0) return result;

    shape[dim] = to_real ? length / 2 + 1 : length;
    const DType dtype = to_real || x.is_complex() ? to_complex(real) : real;
    Tensor input = resized_along(x, dim, shape[dim]);
    if (!input.is_contiguous() || input.dtype() != dtype || (is_adjoint && to_real)) {
      input = kernels::direct::copy(detail::make_empty(shape, dtype, x.device()), input);
    }
    const auto as_matrices = [&](const Tensor& t) {
      const int64_t columns = detail::checked_numel(op, shape.sublist(dim + 1, shape.size()));
      return kernels::direct::view(t, {t.numel() / t.size(dim) / columns, t.size(dim), columns});
    };

    const double weight = is_adjoint ? (to_real ? 0.5 : 2) : 1;
    if (is_adjoint && to_real) scale_unpaired_terms(input, dim, length, 1 / weight);
    kernels::fourier.on(result)(as_matrices(result), as_matrices(input), is_inverse(kind),
                                weight * scale_for(length));
    if (is_adjoint && from_real) scale_unpaired_terms(result, dim, length, 1 / weight);
    return result;
  }

  TensorList backward(const Context& c) const {
    const int64_t dim = detail::wrap_dim(op, options.dim, c.shape(0).size());
    const int64_t size = c.shape(0)[dim];
    const bool is_real = kind == FourierKind::from_real || kind == FourierKind::to_real;
    const FourierKind back =
        is_real ? (is_inverse(kind) ? FourierKind::from_real : FourierKind::to_real)
                : (is_inverse(kind) ? FourierKind::forward : FourierKind::inverse);
    const Fourier adjoint{
        op, back, {signal_length(size), dim, opposite(options.norm)}, is_real && !is_adjoint};
    const Tensor grad = resized_along(call(adjoint, c.grad()), dim, size);
    return is_complex(c.dtype(0)) ? grad : grad.real();
  }

  TensorList batch(const BatchContext& b) const {
    RETAPE_CHECK(b.sample(0).dim() > 0, IndexError, "{}: a 0-d tensor has no dim to transform", op);
    Fourier batched = *this;
    batched.options.dim = b.dim(op, options.dim);
    return call(batched, b.input(0));
  }
};

Tensor along_one_dim(const char* op, FourierKind kind, const Tensor& x, const FftOptions& options) {
  return call(Fourier{op, kind, options}, x);
}

/// `dims` are those of the options, or the default ones if the function has any.
Tensor along_dims(const char* op, FourierKind kind, Tensor x, const FftnOptions& options,
                  Dims dims) {
  const Shape& sizes = options.s;
  if (dims.empty()) {
    RETAPE_CHECK(sizes.size() <= x.dim(), ShapeError,
                 "{}: s has {} sizes, but the tensor's shape is {}", op, sizes.size(), x.shape());
    for (int64_t d = sizes.empty() ? -x.dim() : -sizes.size(); d < 0; ++d) dims.push_back(d);
  }
  RETAPE_CHECK(sizes.empty() || sizes.size() == dims.size(), ShapeError,
               "{}: s {} and dim {} differ in length", op, sizes, dims);
  const detail::DimSet each_once(op, dims, x.dim());
  if (dims.empty()) {
    RETAPE_CHECK(kind == FourierKind::forward || kind == FourierKind::inverse, IndexError,
                 "{}: a 0-d tensor has no dim to transform", op);
    return along_one_dim(op, kind, x.unsqueeze(0), {}).squeeze(0);
  }

  // The last dim comes first from a real signal, and last on the way to one.
  const int64_t last = dims.size() - 1;
  const FourierKind others = is_inverse(kind) ? FourierKind::inverse : FourierKind::forward;
  for (int64_t step = 0; step <= last; ++step) {
    const int64_t i = kind == FourierKind::to_real ? step : last - step;
    FftOptions one = {.dim = dims[i], .norm = options.norm};
    if (!sizes.empty() && sizes[i] != -1) one.n = sizes[i];
    x = along_one_dim(op, i == last ? kind : others, x, one);
  }
  return x;
}

Tensor along_any_dims(const char* op, FourierKind kind, const Tensor& x,
                      const FftnOptions& options) {
  return along_dims(op, kind, x, options, options.dim);
}

Tensor along_two_dims(const char* op, FourierKind kind, const Tensor& x,
                      const FftnOptions& options) {
  return along_dims(op, kind, x, options, options.dim.empty() ? Dims{-2, -1} : options.dim);
}

}  // namespace

Tensor fft::fft(const Tensor& input, const FftOptions& options) {
  return along_one_dim("fft", FourierKind::forward, input, options);
}

Tensor fft::ifft(const Tensor& input, const FftOptions& options) {
  return along_one_dim("ifft", FourierKind::inverse, input, options);
}

Tensor fft::rfft(const Tensor& input, const FftOptions& options) {
  return along_one_dim("rfft", FourierKind::from_real, input, options);
}

Tensor fft::irfft(const Tensor& input, const FftOptions& options) {
  return along_one_dim("irfft", FourierKind::to_real, input, options);
}

Tensor fft::hfft(const Tensor& input, const FftOptions& options) {
  return along_one_dim("hfft", FourierKind::to_real, input.conj(),
                       {options.n, options.dim, opposite(options.norm)});
}

Tensor fft::ihfft(const Tensor& input, const FftOptions& options) {
  return along_one_dim("ihfft", FourierKind::from_real, input,
                       {options.n, options.dim, opposite(options.norm)})
      .conj();
}

Tensor fft::fftn(const Tensor& input, const FftnOptions& options) {
  return along_any_dims("fftn", FourierKind::forward, input, options);
}

Tensor fft::ifftn(const Tensor& input, const FftnOptions& options) {
  return along_any_dims("ifftn", FourierKind::inverse, input, options);
}

Tensor fft::rfftn(const Tensor& input, const FftnOptions& options) {
  return along_any_dims("rfftn", FourierKind::from_real, input, options);
}

Tensor fft::irfftn(const Tensor& input, const FftnOptions& options) {
  return along_any_dims("irfftn", FourierKind::to_real, input, options);
}

Tensor fft::fft2(const Tensor& input, const FftnOptions& options) {
  return along_two_dims("fft2", FourierKind::forward, input, options);
}

Tensor fft::ifft2(const Tensor& input, const FftnOptions& options) {
  return along_two_dims("ifft2", FourierKind::inverse, input, options);
}

Tensor fft::rfft2(const Tensor& input, const FftnOptions& options) {
  return along_two_dims("rfft2", FourierKind::from_real, input, options);
}

Tensor fft::irfft2(const Tensor& input, const FftnOptions& options) {
  return along_two_dims("irfft2", FourierKind::to_real, input, options);
}

void detail::register_fourier_transform_ops() {
  OpFamily("fourier").add<Fourier>().add_composites({"ifft", "rfft", "irfft", "hfft", "ihfft",
                                                     "fftn", "ifftn", "rfftn", "irfftn", "fft2",
                                                     "ifft2", "rfft2", "irfft2"});
}

}  // namespace retape
