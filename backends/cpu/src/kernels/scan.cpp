// Running sums and products. They run in double precision, so a long float32 sum does not stall.

#include <complex>

#include "kernels/walk.h"
#include "retape/core/threads.h"
#include "retape/kernels/reduction.h"

namespace retape::cpu_backend {
namespace {

/// How many neighbouring columns are scanned together.
constexpr int64_t columns_per_tile = 256;

template <class T>
T times(T a, T b) {
  return a * b;
}

// Spelled out, since C's product recovers infinities from NaN and PyTorch's does not.
std::complex<double> times(std::complex<double> a, std::complex<double> b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

/// `next(total, i)` is the total once element i is taken in.
template <class T, class Wide, class Next>
void scan_with(const Tensor& result, const T* firsts, bool reverse, const Next& next) {
  T* out = result.data_ptr<T>();
  const int64_t length = result.shape()[1];
  const int64_t columns = result.shape()[2];
  const int64_t step = reverse ? -columns : columns;
  const int64_t tiles = (columns + columns_per_tile - 1) / columns_per_tile;
  const auto scan_tile = [&](int64_t start, int64_t width, Wide* totals) {
    for (int64_t j = 0; j < width; ++j) totals[j] = out[start + j] = firsts[start + j];
    for (int64_t i = 1, at = start + step; i < length; ++i, at += step) {
#pragma omp simd
      for (int64_t j = 0; j < width; ++j) {
        totals[j] = next(totals[j], at + j);
        out[at + j] = static_cast<T>(totals[j]);
      }
    }
  };
  const auto scan_row = [&](int64_t start) {
    Wide total = out[start] = firsts[start];
    for (int64_t i = 1, at = start + step; i < length; ++i, at += step) {
      total = next(total, at);
      out[at] = static_cast<T>(total);
    }
  };
  const int64_t grain = grain_for(length * std::min(columns, columns_per_tile));
  parallel_for(result.shape()[0] * tiles, grain, [&](int64_t begin, int64_t end) {
    const int64_t first = reverse ? (length - 1) * columns : 0;
    if (columns == 1) {
      for (int64_t row = begin; row < end; ++row) scan_row(row * length + first);
      return;
    }
    Wide totals[columns_per_tile];
    for (int64_t i = begin; i < end; ++i) {
      const int64_t left = i % tiles * columns_per_tile;
      scan_tile(i / tiles * length * columns + first + left,
                std::min(columns_per_tile, columns - left), totals);
    }
  });
}

template <class T, class Wide>
void scan_as(const Tensor& result, const Tensor& factors, const Tensor& terms, bool reverse) {
  const T* a = factors.defined() ? factors.data_ptr<T>() : nullptr;
  const T* b = terms.defined() ? terms.data_ptr<T>() : nullptr;
  const auto run = [&](const auto& next) { scan_with<T, Wide>(result, b ? b : a, reverse, next); };
  if (!a) return run([=](Wide total, int64_t i) { return total + Wide(b[i]); });
  if (!b) return run([=](Wide total, int64_t i) { return times(total, Wide(a[i])); });
  run([=](Wide total, int64_t i) { return times(total, Wide(a[i])) + Wide(b[i]); });
}

void scan(const Tensor& result, const Tensor& factors, const Tensor& terms, bool reverse) {
  using Complex = std::complex<double>;
  switch (result.dtype()) {
    case int64: return scan_as<int64_t, int64_t>(result, factors, terms, reverse);
    case float32: return scan_as<float, double>(result, factors, terms, reverse);
    case float64: return scan_as<double, double>(result, factors, terms, reverse);
    case complex64: return scan_as<std::complex<float>, Complex>(result, factors, terms, reverse);
    default: return scan_as<Complex, Complex>(result, factors, terms, reverse);
  }
}

}  // namespace

void install_scan() { kernels::scan.set(DeviceType::cpu, scan); }

}  // namespace retape::cpu_backend
