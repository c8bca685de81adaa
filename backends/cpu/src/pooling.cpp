#include <algorithm>

#include "install.h"
#include "isa.h"
#include "retape/core/threads.h"
#include "retape/kernels/network.h"
#include "walk.h"

namespace retape::cpu_backend {
namespace {

int64_t plane_size(const Tensor& planes) { return planes.size(-2) * planes.size(-1); }

void max_pool2d(const Tensor& result, const Tensor& positions, const Tensor& input,
                kernels::Window rows, kernels::Window columns) {
  const auto axis = [&](int64_t dim, kernels::Window window) -> PoolAxis {
    return {input.size(dim), result.size(dim), window.size,
            window.stride,   window.padding,   window.dilation};
  };
  const int64_t in_size = plane_size(input);
  const int64_t out_size = plane_size(result);
  switch_float(input.dtype(), [&]<class T>() {
    parallel_for(input.numel() / in_size, grain_for(in_size), [&](int64_t begin, int64_t end) {
      float_loops<T>().max_pool(
          result.data_ptr<T>() + begin * out_size, positions.data_ptr<int32_t>() + begin * out_size,
          input.data_ptr<T>() + begin * in_size, end - begin, axis(-2, rows), axis(-1, columns));
    });
  });
}

void max_pool2d_backward(const Tensor& input_grad, const Tensor& grad, const Tensor& positions) {
  const int64_t in_size = plane_size(input_grad);
  const int64_t out_size = plane_size(grad);
  switch_float(grad.dtype(), [&]<class T>() {
    parallel_for(grad.numel() / out_size, grain_for(in_size), [&](int64_t begin, int64_t end) {
      for (int64_t plane = begin; plane < end; ++plane) {
        T* out = input_grad.data_ptr<T>() + plane * in_size;
        const T* g = grad.data_ptr<T>() + plane * out_size;
        const int32_t* position = positions.data_ptr<int32_t>() + plane * out_size;
        std::fill_n(out, in_size, 0);
        for (int64_t i = 0; i < out_size; ++i) out[position[i]] += g[i];
      }
    });
  });
}

}  // namespace

void install_pooling() {
  kernels::max_pool2d.set(DeviceType::cpu, max_pool2d);
  kernels::max_pool2d_backward.set(DeviceType::cpu, max_pool2d_backward);
}

}  // namespace retape::cpu_backend
