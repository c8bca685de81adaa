#include <algorithm>

#include "isa.h"
#include "kernels/walk.h"
#include "kernels/widen.h"
#include "loops/norms.h"
#include "retape/core/threads.h"
#include "retape/kernels/direct.h"
#include "retape/kernels/normalization.h"

namespace retape::cpu_backend {
namespace {

/// An element's work, counted in additions.
constexpr int64_t cost = 2;

template <class T>
T* advanced(T* data, int64_t count) {
  return data ? data + count : nullptr;
}

template <class T>
NormRows<T> rows_between(int64_t begin, int64_t end, const Tensor& input, const Tensor& weight,
                         const kernels::NormStatistics& statistics) {
  const int64_t length = input.numel() / statistics.inverse_std.numel();
  return {input.data_ptr<T>() + begin * length,
          data_or_null<T>(weight),
          advanced(data_or_null<T>(statistics.mean), begin),
          advanced(data_or_null<T>(statistics.mean_rest), begin),
          statistics.inverse_std.data_ptr<T>() + begin,
          end - begin,
          length};
}

void layer_norm(const kernels::NormTensors& tensors, const kernels::NormStatistics& statistics) {
  const Tensor input = wide_input(tensors.input);
  const Tensor output = wide_result(tensors.output);
  const int64_t rows = statistics.inverse_std.numel();
  const int64_t length = input.numel() / rows;
  switch_float(input.dtype(), [&]<class T>() {
    parallel_for(rows, grain_for(cost * length), [&](int64_t begin, int64_t end) {
      float_loops<T>().norms->normalize_rows(
          output.data_ptr<T>() + begin * length,
          rows_between<T>(begin, end, input, tensors.weight, statistics),
          data_or_null<T>(tensors.bias), statistics.eps);
    });
  });
  write_back(tensors.output, output);
}

void layer_norm_backward(const kernels::NormTensors& grads, const Tensor& narrow_input,
                         const Tensor& weight, const kernels::NormStatistics& statistics) {
  const Tensor input = wide_input(narrow_input);
  const Tensor grad = wide_input(grads.output);
  const Tensor input_grad = wide_result(grads.input);
  const int64_t rows = statistics.inverse_std.numel();
  const int64_t length = input.numel() / rows;
  // Each band of rows has its own sums for the weight and the bias.
  const int64_t band = std::clamp<int64_t>(std::max(rows / 32, grain_for(4 * length)), 4, 256);
  const int64_t bands = (rows + band - 1) / band;
  const Tensor sums = grads.weight.defined() || grads.bias.defined()
                          ? detail::make_empty({bands, 2, length}, input.dtype(), input.device())
                          : Tensor();
  switch_float(input.dtype(), [&]<class T>() {
    parallel_for(bands, grain_for(2 * cost * band * length), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        T* own = advanced(data_or_null<T>(sums), 2 * i * length);
        if (own) std::fill_n(own, 2 * length, 0);
        const int64_t first = i * band;
        float_loops<T>().norms->rows_backward(
            advanced(data_or_null<T>(input_grad), first * length), own, advanced(own, length),
            grad.data_ptr<T>() + first * length,
            rows_between<T>(first, std::min(first + band, rows), input, weight, statistics));
      }
    });
    if (!sums.defined()) return;
    const Tensor totals = bands > 1 ? kernels::direct::sum(sums, 0) : sums;
    const T* first = totals.data_ptr<T>();
    if (grads.weight.defined()) std::copy_n(first, length, grads.weight.data_ptr<T>());
    if (grads.bias.defined()) std::copy_n(first + length, length, grads.bias.data_ptr<T>());
  });
  write_back(grads.input, input_grad);
}

}  // namespace

void install_layer_norm() {
  kernels::layer_norm.set(DeviceType::cpu, layer_norm);
  kernels::layer_norm_backward.set(DeviceType::cpu, layer_norm_backward);
}

}  // namespace retape::cpu_backend
