#include "kernels/pool_walk.h"
#include "retape/kernels/averaging.h"

namespace retape::cpu_backend {
namespace {

using kernels::Averaging;

template <class Body>
void with_pooling(const Tensor& input, const Tensor& output, const Averaging& how,
                  const Body& body) {
  const Axis down(input.size(1), output.size(1), how.rows, how.counts_padding);
  const Axis across(input.size(2), output.size(2), how.columns, how.counts_padding);
  body(Pooling{*down, *across, input.size(0), input.size(3), how.divisor});
}

int64_t integer_mean(const int64_t* plane, const Pooling& how, const Span& ys, const Span& xs) {
  int64_t sum = 0;
  for (int64_t y = ys.first; y < ys.end; ++y) {
    for (int64_t x = xs.first; x < xs.end; ++x) {
      sum += plane[(y * how.columns.input + x) * how.depth];
    }
  }
  const int64_t divisor = how.divisor != 0 ? how.divisor : ys.counted * xs.counted;
  // The instruction traps on the lowest integer over -1.
  return divisor == -1 ? -sum : sum / divisor;
}

void average_integers(int64_t* out, const int64_t* in, const Pooling& how, RowRange range) {
  out += range.begin * how.columns.output * how.depth;
  for (int64_t row = range.begin; row < range.end; ++row) {
    const int64_t* plane = in + row / how.rows.output * input_plane(how) * how.depth;
    const Span& ys = how.rows.spans[row % how.rows.output];
    for (int64_t column = 0; column < how.columns.output; ++column) {
      for (int64_t c = 0; c < how.depth; ++c) {
        *out++ = integer_mean(plane + c, how, ys, how.columns.spans[column]);
      }
    }
  }
}

void avg_pool2d(const Tensor& result, const Tensor& input, const Averaging& averaging) {
  with_pooling(input, result, averaging, [&](const Pooling& how) {
    if (input.dtype() == int64) {
      return run_by_rows(average_integers, how, how.rows.output,
                         Planes<int64_t>{result.data_ptr<int64_t>(), output_plane(how)},
                         Planes<const int64_t>{input.data_ptr<int64_t>(), input_plane(how)});
    }
    switch_float(input.dtype(), [&]<class T>() {
      run_along_depth(float_loops<T>().pooling->average, how, how.rows.output,
                      Planes<T>{result.data_ptr<T>(), output_plane(how)},
                      Planes<const T>{input.data_ptr<T>(), input_plane(how)});
    });
  });
}

void avg_pool2d_backward(const Tensor& input_grad, const Tensor& grad, const Averaging& averaging) {
  with_pooling(input_grad, grad, averaging, [&](const Pooling& how) {
    switch_float(grad.dtype(), [&]<class T>() {
      run_along_depth(float_loops<T>().pooling->average_backward, how, how.rows.input,
                      Planes<T>{input_grad.data_ptr<T>(), input_plane(how)},
                      Planes<const T>{grad.data_ptr<T>(), output_plane(how)});
    });
  });
}

}  // namespace

void install_averaging() {
  kernels::avg_pool2d.set(DeviceType::cpu, avg_pool2d);
  kernels::avg_pool2d_backward.set(DeviceType::cpu, avg_pool2d_backward);
}

}  // namespace retape::cpu_backend
