#pragma once

#include "retape/core/kernel_table.h"
#include "retape/sampling/operands.h"

// `input` is (batch, channels, 2 or 3 spatial dims) at any strides, and the other tensors are
// contiguous. All are float32, or all float64, and none is empty. The dtype holds each index along
// a spatial dim exactly, and the cubic mode has 2 spatial dims.

namespace retape::kernels {

RETAPE_KERNEL(grid_sample, void(Out<> result, const Tensor& input, const Tensor& grid,
                                const sampling::Settings& how));

/// Adds to `input_grad`, and writes `grid_grad`. Either may be undefined. `input` is read only for
/// the second, which the nearest mode is never asked for. A card adds in no fixed order.
RETAPE_KERNEL(grid_sample_backward,
              void(InOut<> input_grad, Out<> grid_grad, const Tensor& grad, const Tensor& input,
                   const Tensor& grid, const sampling::Settings& how));

inline sampling::Operands sampling_operands(const Tensor& image, const Tensor& values,
                                            const Tensor& grid, const Tensor& grid_grad,
                                            const sampling::Settings& how) {
  sampling::Operands operands{};
  operands.image = image.data_ptr();
  operands.values = values.data_ptr();
  operands.grid = grid.data_ptr();
  operands.grid_grad = grid_grad.defined() ? grid_grad.data_ptr() : nullptr;
  operands.batch = image.shape()[0];
  operands.channels = image.shape()[1];
  operands.points = values.numel() / operands.batch / operands.channels;
  operands.batch_stride = image.stride()[0];
  operands.channel_stride = image.stride()[1];
  for (int64_t d = 0; d < image.dim() - 2; ++d) {
    operands.sizes[d] = image.shape()[image.dim() - 1 - d];
    operands.strides[d] = image.stride()[image.dim() - 1 - d];
  }
  operands.dims = static_cast<int>(image.dim() - 2);
  operands.how = how;
  return operands;
}

}  // namespace retape::kernels
