#include <algorithm>

#include "fourier/plan.h"
#include "isa.h"
#include "kernels/walk.h"
#include "retape/core/make.h"
#include "retape/core/threads.h"
#include "retape/kernels/direct.h"
#include "retape/kernels/fft.h"

namespace retape::cpu_backend {
namespace {

/// From this length on, one row has enough work for a team.
constexpr int64_t shortest_shared_row = 1 << 17;

FourierRows rows_of(const Tensor& x) {
  return {static_cast<std::byte*>(x.data_ptr()), x.size(1) * x.element_size()};
}

/// Fills in the spectrum of a real signal from its first half. The inverse transform is its
/// conjugate.
template <class T>
void complete_spectrum(T* terms, int64_t length, bool inverse) {
  const T sign = inverse ? -1 : 1;
  for (int64_t k = 1; 2 * k < length; ++k) {
    const T imag = sign * terms[2 * k + 1];
    terms[2 * (length - k)] = terms[2 * k];
    terms[2 * (length - k) + 1] = -imag;
    terms[2 * k + 1] = imag;
  }
}

void fourier(const Tensor& result, const Tensor& input, bool inverse, double scale) {
  const Tensor& signal = input.is_complex() ? result : input;
  const int64_t count = signal.size(0);
  const int64_t length = signal.size(1);
  const int64_t columns = signal.size(2);
  const int64_t lanes = FourierPlan::lanes_for(signal.dtype());
  const FourierRows out = rows_of(result);
  const FourierRows in = rows_of(input);
  const bool completes = !input.is_complex() && result.size(1) == length;

  if (completes && columns >= lanes) {
    return fourier(result, kernels::direct::converted(input, result.dtype()), inverse, scale);
  }
  if (signal.is_complex() && columns >= lanes && length < shortest_shared_row &&
      FourierPlan::is_smooth(length)) {
    find_fourier_plan({signal.dtype(), length, FourierLayout::columns})
        ->transform_columns(out.data, in.data, count, columns, inverse, scale);
    return;
  }
  if (columns > 1) {
    namespace direct = kernels::direct;
    const Tensor rows = direct::contiguous(direct::transposed(input));
    const Tensor terms =
        detail::make_empty({count, columns, result.size(1)}, result.dtype(), result.device());
    fourier(direct::view(terms, {count * columns, result.size(1), 1}),
            direct::view(rows, {count * columns, input.size(1), 1}), inverse, scale);
    direct::copy(result, direct::transposed(terms));
    return;
  }

  const FourierLayout layout = 2 * count <= lanes ? FourierLayout::few_rows : FourierLayout::rows;
  const auto plan = find_fourier_plan({signal.dtype(), length, layout});
  const int64_t at_once = plan->rows_at_once();
  const int64_t parts = (count + at_once - 1) / at_once;
  const bool shares_rows = length >= shortest_shared_row && count < detail::available_threads();
  const int64_t grain = shares_rows ? parts : grain_for(2 * at_once * length);
  parallel_for(parts, grain, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin * at_once; row < end * at_once; row += at_once) {
      const int64_t rows = std::min(at_once, count - row);
      plan->transform_rows({out[row], out.bytes_apart}, {in[row], in.bytes_apart}, rows,
                           inverse && !completes, scale);
      for (int64_t i = row; completes && i < row + rows; ++i) {
        switch_float(input.dtype(), [&]<class T>() {
          complete_spectrum(reinterpret_cast<T*>(out[i]), length, inverse);
        });
      }
    }
  });
}

}  // namespace

void install_fourier() { kernels::fourier.set(DeviceType::cpu, fourier); }

}  // namespace retape::cpu_backend
