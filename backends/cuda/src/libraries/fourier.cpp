// Brings a Fourier transform's operands into the form that the module with cuFFT takes.

#include <dlfcn.h>

#include <string>

#include "calls.h"
#include "fft/fft.h"
#include "retape/kernels/direct.h"
#include "retape/kernels/fft.h"

namespace retape::cuda_backend {
namespace {

decltype(&retape_backend_fft) load_cufft() {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&load_cufft), &own);
  std::string path = own.dli_fname;
  path.replace(path.rfind('/') + 1, std::string::npos, "libretape_cuda_fft.so");
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = module ? dlsym(module, "retape_backend_fft") : nullptr;
  RETAPE_CHECK(entry, DeviceError,
               "fft: on a card it needs cuFFT, which is missing ({}); install it and build the "
               "plugin again, or compute on the CPU",
               dlerror());
  return reinterpret_cast<decltype(&retape_backend_fft)>(entry);
}

/// The real numbers of a contiguous tensor, in rows for its last dim.
Tensor rows_of_parts(const Tensor& x) {
  const int64_t parts = x.is_complex() ? 2 : 1;
  const int64_t width = parts * x.size(-1);
  return detail::make_over(x.impl().storage, to_real(x.dtype()), {x.numel() / x.size(-1), width},
                           {width, 1}, parts * x.impl().offset);
}

/// Zeroes the imaginary parts of the terms that are their own mirror images. cuFFT's result is not
/// defined if it reads others, and it may write rounding errors there.
void make_hermitian(const Tensor& terms, int64_t length) {
  const Tensor parts = rows_of_parts(terms);
  const Shape shape = {parts.size(0), length % 2 == 0 ? 2 : 1};
  kernels::direct::fill(
      detail::alias(parts, shape, {parts.size(1), length}, parts.impl().offset + 1), 0);
}

void fourier(const Tensor& result, const Tensor& input, bool inverse, double scale) {
  namespace direct = kernels::direct;
  static const auto transform_rows = load_cufft();
  const int64_t length = (input.is_complex() ? result : input).size(1);
  if (!input.is_complex() && result.size(1) > length / 2 + 1) {
    return fourier(result, direct::converted(input, result.dtype()), inverse, scale);
  }
  const auto suits_cufft = [](const Tensor& x) {
    return x.size(2) == 1 && alignment_of(x.data_ptr()) >= element_size(to_complex(x.dtype()));
  };
  const auto rows_like = [&](const Tensor& x, bool may_share) {
    const Shape shape = {x.size(0), x.size(2), x.size(1)};
    return may_share ? direct::view(x, shape) : detail::make_empty(shape, x.dtype(), x.device());
  };
  const bool reads_input = suits_cufft(input) && result.is_complex();
  const bool writes_result = suits_cufft(result);
  const Tensor from = rows_like(input, reads_input);
  const Tensor to = rows_like(result, writes_result);

  if (!reads_input) direct::copy(from, direct::transposed(input));
  if (!result.is_complex()) make_hermitian(from, length);
  const OnDevice on(result);
  transform_rows(to, from, inverse && input.is_complex(), on.stream());
  if (!input.is_complex()) make_hermitian(to, length);
  if (scale != 1) {
    const Tensor parts = rows_of_parts(to);
    const Tensor factor = detail::make_empty({}, parts.dtype(), parts.device());
    direct::map<pointwise::Mul>(parts, parts, direct::fill(factor, scale));
  }
  if (!writes_result) direct::copy(result, direct::transposed(to));
}

}  // namespace

void install_fourier() { kernels::fourier.set(DeviceType::cuda, fourier); }

}  // namespace retape::cuda_backend
