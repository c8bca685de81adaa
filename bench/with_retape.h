#pragma once

#include <retape/retape.h>

#include <cstdint>
#include <vector>

// The calls that the two libraries spell differently. with_libtorch.h has the same names.

namespace bench {

namespace lib = retape;
using lib::cross_entropy;
using lib::Tensor;

template <class T>
Tensor from_values(const std::vector<T>& values, const std::vector<int64_t>& shape) {
  return lib::tensor(values, shape);
}

inline std::vector<double> values_of(const Tensor& tensor) { return tensor.to_vector<double>(); }

inline Tensor convolve(const Tensor& x, const Tensor& weight, const Tensor& bias, int64_t stride,
                       int64_t padding) {
  return lib::conv2d(x, weight, bias, {.stride = stride, .padding = padding});
}

using lib::optim::Adam;

}  // namespace bench
