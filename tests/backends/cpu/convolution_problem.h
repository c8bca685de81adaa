#pragma once

#include <cstdint>
#include <vector>

#include "retape/kernels/products.h"
#include "retape/tensor.h"

namespace retape::testing {

struct Problem {
  Shape input;
  Shape weight;
  kernels::ConvolutionGeometry geometry;

  Shape output() const {
    Shape shape{input[0], weight[0]};
    for (int64_t dim = 0; dim < geometry.stride.size(); ++dim) {
      const int64_t reach = geometry.dilation[dim] * (weight[dim + 2] - 1) + 1;
      shape.push_back((input[dim + 2] + 2 * geometry.padding[dim] - reach) / geometry.stride[dim] +
                      1);
    }
    return shape;
  }
};

/// For each pair of a position and a tap, the index in an input channel, or -1 in the padding.
inline std::vector<int64_t> sources_of(const Problem& problem, int64_t positions, int64_t taps) {
  const Shape output = problem.output();
  const kernels::ConvolutionGeometry& geometry = problem.geometry;
  std::vector<int64_t> sources;
  for (int64_t pair = 0; pair < positions * taps; ++pair) {
    int64_t position = pair / taps;
    int64_t tap = pair % taps;
    int64_t source = 0;
    int64_t step = 1;
    bool inside = true;
    for (int64_t dim = output.size() - 1; dim >= 2; --dim) {
      const int64_t at = position % output[dim] * geometry.stride[dim - 2] +
                         tap % problem.weight[dim] * geometry.dilation[dim - 2] -
                         geometry.padding[dim - 2];
      inside = inside && at >= 0 && at < problem.input[dim];
      source += at * step;
      step *= problem.input[dim];
      position /= output[dim];
      tap /= problem.weight[dim];
    }
    sources.push_back(inside ? source : -1);
  }
  return sources;
}

enum class Layout : uint8_t { contiguous, channels_last, reversed, gaps };

/// A copy. Reversed dims are gapless, like the two formats, but no library knows them.
inline Tensor laid_out(const Tensor& x, DType dtype, Layout layout) {
  const int64_t rank = x.dim();
  Dims inner_first;
  if (layout == Layout::channels_last && rank > 1) inner_first.push_back(1);
  for (int64_t i = 0; i < rank; ++i) {
    const int64_t dim = layout == Layout::reversed ? i : rank - 1 - i;
    if (dim != 1 || layout != Layout::channels_last) inner_first.push_back(dim);
  }
  Strides strides = x.shape();
  int64_t stride = layout == Layout::gaps ? 2 : 1;
  for (const int64_t dim : inner_first) {
    strides[dim] = stride;
    stride *= x.size(dim);
  }
  return empty({stride}, {.dtype = dtype}).as_strided(x.shape(), strides).copy_(x);
}

}  // namespace retape::testing
