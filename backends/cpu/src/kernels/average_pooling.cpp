#include "kernels/pool_walk.h"
#include "retape/kernels/averaging.h"

namespace retape::cpu_backend {
namespace {

using kernels::Averaging;

template <class Body>
void with_pooling(const Tensor& input, const Tensor& output, const Averaging& config,
                  const Body& body) {
  const Axis down(input.size(1), output.size(1), config.rows, config.counts_padding);
  const Axis across(input.size(2), output.size(2), config.columns, config.counts_padding);
  body(Pooling{*down, *across, input.size(0), input.size(3), config.divisor});
}

int64_t integer_mean(const int64_t* plane, const Pooling& config, const Span& ys, const Span& xs) {
  int64_t sum = 0;
  for (int64_t y = ys.first; y < ys.end; ++y) {
    for (int64_t x = xs.first; x < xs.end; ++x) {
      sum += plane[(y * config.columns.input + x) * config.depth];
    }
  }
  const int64_t divisor = config.divisor != 0 ? config.divisor : ys.counted * xs.counted;
  // The division instruction traps when the lowest integer is divided by -1.
  return divisor == -1 ? -sum : sum / divisor;
}

void average_integers(int64_t* out, const int64_t* in, const Pooling& config, RowRange range) {
  out += range.begin * config.columns.output * config.depth;
  for (int64_t row = range.begin; row < range.end; ++row) {
    const int64_t* plane = in + row / config.rows.output * input_plane(config) * config.depth;
    const Span& ys = config.rows.spans[row % config.rows.output];
    for (int64_t column = 0; column < config.columns.output; ++column) {
      for (int64_t c = 0; c < config.depth; ++c) {
        *out++ = integer_mean(plane + c, config, ys, config.columns.spans[column]);
      }
    }
  }
}

void avg_pool2d(const Tensor& result, const Tensor& input, const Averaging& averaging) {
  with_pooling(input, result, averaging, [&](const Pooling& config) {
    if (input.dtype() == int64) {
      return run_by_rows(average_integers, config, config.rows.output,
                         Planes<int64_t>{result.data_ptr<int64_t>(), output_plane(config)},
                         Planes<const int64_t>{input.data_ptr<int64_t>(), input_plane(config)});
    }
    switch_float(input.dtype(), [&]<class T>() {
      run_along_depth(float_loops<T>().pooling->average, config, config.rows.output,
                      Planes<T>{result.data_ptr<T>(), output_plane(config)},
                      Planes<const T>{input.data_ptr<T>(), input_plane(config)});
    });
  });
}

void avg_pool2d_backward(const Tensor& input_grad, const Tensor& grad, const Averaging& averaging) {
  with_pooling(input_grad, grad, averaging, [&](const Pooling& config) {
    switch_float(grad.dtype(), [&]<class T>() {
      run_along_depth(float_loops<T>().pooling->average_backward, config, config.rows.input,
                      Planes<T>{input_grad.data_ptr<T>(), input_plane(config)},
                      Planes<const T>{grad.data_ptr<T>(), output_plane(config)});
    });
  });
}

}  // namespace

void install_averaging() {
  kernels::avg_pool2d.set(DeviceType::cpu, avg_pool2d);
  kernels::avg_pool2d_backward.set(DeviceType::cpu, avg_pool2d_backward);
}

}  // namespace retape::cpu_backend
