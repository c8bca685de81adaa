// Running sums, products and extremes. The first two run in double precision, so a long float32
// sum does not stall.

#include <cmath>
#include <complex>

#include "isa.h"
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

/// `next(total, at, i)` is the total once the element at `at`, which is step i, is taken in.
template <class T, class Wide, class Element, class Next>
void scan_with(const Tensor& result, const Element* firsts, bool reverse, const Next& next) {
  T* out = result.data_ptr<T>();
  const int64_t length = result.shape()[1];
  const int64_t columns = result.shape()[2];
  const int64_t step = reverse ? -columns : columns;
  const int64_t tiles = (columns + columns_per_tile - 1) / columns_per_tile;
  const auto scan_tile = [&](int64_t start, int64_t width, Wide* totals) {
    for (int64_t j = 0; j < width; ++j) {
      totals[j] = Wide{firsts[start + j]};
      out[start + j] = static_cast<T>(totals[j]);
    }
    for (int64_t i = 1, at = start + step; i < length; ++i, at += step) {
#pragma omp simd
      for (int64_t j = 0; j < width; ++j) {
        totals[j] = next(totals[j], at + j, i);
        out[at + j] = static_cast<T>(totals[j]);
      }
    }
  };
  const auto scan_row = [&](int64_t start) {
    Wide total{firsts[start]};
    out[start] = static_cast<T>(total);
    for (int64_t i = 1, at = start + step; i < length; ++i, at += step) {
      total = next(total, at, i);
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
  if (!a) return run([=](Wide total, int64_t i, int64_t) { return total + Wide(b[i]); });
  if (!b) return run([=](Wide total, int64_t i, int64_t) { return times(total, Wide(a[i])); });
  run([=](Wide total, int64_t i, int64_t) { return times(total, Wide(a[i])) + Wide(b[i]); });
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

template <class T>
void running_argmax_as(const Tensor& positions, const Tensor& x, bool largest) {
  struct Leader {
    T value;
    int64_t position = 0;

    explicit operator int64_t() const { return position; }
  };
  const T* in = x.data_ptr<T>();
  scan_with<int64_t, Leader>(positions, in, false, [=](Leader leader, int64_t at, int64_t i) {
    const T value = in[at];
    const bool leads = largest ? value >= leader.value : value <= leader.value;
    return leads || std::isnan(value) ? Leader{value, i} : leader;
  });
}

void running_argmax(const Tensor& positions, const Tensor& x, bool largest) {
  if (x.dtype() == int64) return running_argmax_as<int64_t>(positions, x, largest);
  switch_float(x.dtype(), [&]<class T>() { running_argmax_as<T>(positions, x, largest); });
}

/// An element's gradient is the product of the factors before it, times the gradient that reaches
/// its own product. The two come from opposite ends, and one loop overlaps their latencies.
template <class T, bool OfLast, int64_t Width>
void cumprod_backward_as(const Tensor& factors_grad, const Tensor& grad, const Tensor& factors) {
  const int64_t length = factors.size(1);
  const int64_t columns = Width == 1 ? 1 : factors.size(2);
  const int64_t tiles = (columns + Width - 1) / Width;
  const int64_t widest = std::min(Width, columns);
  parallel_for(
      factors.size(0) * tiles, grain_for(length * widest), [&](int64_t begin, int64_t end) {
        const detail::Scratch<double> scratch(2 * length * widest);
        double* const befores = scratch.data();
        double* const afters = befores + length * widest;
        for (int64_t tile = begin; tile < end; ++tile) {
          const int64_t left = tile % tiles * Width;
          const int64_t width = Width == 1 ? 1 : std::min(Width, columns - left);
          const int64_t start = tile / tiles * length * columns + left;
          const T* x = factors.data_ptr<T>() + start;
          const T* g = grad.data_ptr<T>() + (OfLast ? tile / tiles * columns + left : start);
          double before[Width];
          double after[Width];
          std::fill_n(before, width, 1);
          std::fill_n(after, width, OfLast ? 1 : 0);
          for (int64_t i = 0, k = length - 1; i < length; ++i, --k) {
#pragma omp simd
            for (int64_t j = 0; j < width; ++j) {
              if (!OfLast) after[j] += g[k * columns + j];
              befores[i * width + j] = before[j];
              afters[k * width + j] = after[j];
              before[j] *= x[i * columns + j];
              after[j] *= x[k * columns + j];
            }
          }
          T* out = factors_grad.data_ptr<T>() + start;
          for (int64_t i = 0; i < length; ++i) {
#pragma omp simd
            for (int64_t j = 0; j < width; ++j) {
              const double slope = befores[i * width + j] * afters[i * width + j];
              out[i * columns + j] = static_cast<T>(OfLast ? slope * g[j] : slope);
            }
          }
        }
      });
}

void cumprod_backward(const Tensor& factors_grad, const Tensor& grad, const Tensor& factors) {
  switch_float(factors.dtype(), [&]<class T>() {
    const bool of_last = grad.size(1) == 1;
    const auto along_rows =
        of_last ? cumprod_backward_as<T, true, 1> : cumprod_backward_as<T, false, 1>;
    const auto across =
        of_last ? cumprod_backward_as<T, true, 32> : cumprod_backward_as<T, false, 32>;
    (factors.size(2) == 1 ? along_rows : across)(factors_grad, grad, factors);
  });
}

}  // namespace

void install_scan() {
  kernels::scan.set(DeviceType::cpu, scan);
  kernels::running_argmax.set(DeviceType::cpu, running_argmax);
  kernels::cumprod_backward.set(DeviceType::cpu, cumprod_backward);
}

}  // namespace retape::cpu_backend
