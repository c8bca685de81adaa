#include "launch.h"
#include "retape/core/make.h"
#include "retape/kernels/direct.h"
#include "retape/kernels/reduction.h"

namespace retape::cuda_backend {
namespace {

/// `step_bytes` is the size of the kernel's Step.
void launch_scan(const Kernel& kernel, int64_t step_bytes, const Tensor& result,
                 const Tensor& factors, const Tensor& terms, bool reverse) {
  const OnDevice on(result);
  const int64_t length = result.size(1);
  const int64_t lines = result.numel() / length;
  const TeamLayout teams(lines, ceil_div(length, gpu::scan_items(result.element_size())),
                         result.size(2) > 1);
  const int64_t tiles = teams.share;

  // Long lines that are too few to fill a card get a block for each tile.
  Tensor chain;
  if (tiles > 4 && teams.blocks < 1024) {
    chain = zeroed_words(on, gpu::chain_words(tiles, lines, teams.size, step_bytes));
  }
  const auto blocks = static_cast<unsigned>(teams.blocks * (chain.defined() ? tiles : 1));
  launch(on, kernel, {blocks, teams.geometry(on).block},
         gpu::ScanArguments{.result = result.data_ptr(),
                            .factors = address_of(factors),
                            .terms = address_of(terms),
                            .chain = address_of<gpu::Uint64>(chain),
                            .lines = lines,
                            .length = length,
                            .columns = divisor_for(result.size(2)),
                            .tiles = divisor_for(tiles),
                            .reverse = reverse});
}

void scan(const Tensor& result, const Tensor& factors, const Tensor& terms, bool reverse) {
  const int64_t number_bytes = result.is_complex() ? 16 : 8;
  const int64_t factor_bytes = number_bytes + (is_inexact(result.dtype()) ? 8 : 0);
  launch_scan({"scan.h", "Scan", result.dtype(), factors.defined(), terms.defined()},
              (factors.defined() ? factor_bytes : 0) + (terms.defined() ? number_bytes : 0), result,
              factors, terms, reverse);
}

void running_argmax(const Tensor& positions, const Tensor& x, bool largest) {
  const Tensor wide = kernels::direct::converted(x, x.dtype() == int64 ? int64 : float64);
  launch_scan({"scan.h", "RunningArgmax", wide.dtype(), largest}, 16, positions, {}, wide, false);
}

void cumprod_backward(const Tensor& factors_grad, const Tensor& grad, const Tensor& factors) {
  namespace direct = kernels::direct;
  const auto wide = [&] { return detail::make_empty(factors.shape(), float64, factors.device()); };
  // A scan in which each element has the factor of the one before it.
  const auto exclusive_scan = [&](const Tensor& terms, bool reverse) {
    const int64_t rest = factors.size(1) - 1;
    const Tensor shifted = wide();
    direct::fill(direct::narrow(shifted, 1, reverse ? rest : 0, 1), 1);
    if (rest > 0) {
      direct::copy(direct::narrow(shifted, 1, reverse ? 0 : 1, rest),
                   direct::narrow(factors, 1, reverse ? 1 : 0, rest));
    }
    Tensor result = wide();
    scan(result, shifted, terms, reverse);
    return result;
  };
  const Tensor before = exclusive_scan({}, false);
  const bool of_last = grad.size(1) == 1;
  if (of_last) direct::map<pointwise::Mul>(before, before, exclusive_scan({}, true));
  direct::map<pointwise::Mul>(
      factors_grad, before,
      of_last ? grad : exclusive_scan(direct::converted(grad, float64), true));
}

}  // namespace

void install_scan() {
  kernels::scan.set(DeviceType::cuda, scan);
  kernels::running_argmax.set(DeviceType::cuda, running_argmax);
  kernels::cumprod_backward.set(DeviceType::cuda, cumprod_backward);
}

}  // namespace retape::cuda_backend
