#include "retape/nn/pooling.h"

#include "repr.h"

namespace retape::nn {

using detail::repr;

template <int N>
std::string MaxPool<N>::extra_repr() const {
  return fmt::format("kernel_size={}, stride={}, padding={}, dilation={}, ceil_mode={}",
                     repr(kernel_size), repr(this->stride.given ? this->stride : kernel_size),
                     repr(this->padding), repr(this->dilation), repr(this->ceil_mode));
}

template <int N>
Tensor MaxPool<N>::forward(const Tensor& input) const {
  if constexpr (N == 1) return max_pool1d(input, kernel_size, *this);
  if constexpr (N == 2) return max_pool2d(input, kernel_size, *this);
  if constexpr (N == 3) return max_pool3d(input, kernel_size, *this);
}

template <int N>
std::string AvgPool<N>::extra_repr() const {
  const auto spell = [](const Sizes<N>& sizes) {
    return N == 1 ? detail::tuple(detail::as_shape(sizes)) : repr(sizes);
  };
  return fmt::format("kernel_size={}, stride={}, padding={}", spell(kernel_size),
                     spell(this->stride.given ? this->stride : kernel_size), spell(this->padding));
}

template <int N>
Tensor AvgPool<N>::forward(const Tensor& input) const {
  if constexpr (N == 1) return avg_pool1d(input, kernel_size, *this);
  if constexpr (N == 2) return avg_pool2d(input, kernel_size, *this);
  if constexpr (N == 3) return avg_pool3d(input, kernel_size, *this);
}

template <int N>
std::string AdaptiveAvgPool<N>::extra_repr() const {
  return "output_size=" + repr(output_size);
}

template <int N>
Tensor AdaptiveAvgPool<N>::forward(const Tensor& input) const {
  if constexpr (N == 1) return adaptive_avg_pool1d(input, output_size);
  if constexpr (N == 2) return adaptive_avg_pool2d(input, output_size);
  if constexpr (N == 3) return adaptive_avg_pool3d(input, output_size);
}

template <int N>
std::string AdaptiveMaxPool<N>::extra_repr() const {
  return "output_size=" + repr(output_size);
}

template <int N>
Tensor AdaptiveMaxPool<N>::forward(const Tensor& input) const {
  if constexpr (N == 1) return adaptive_max_pool1d(input, output_size);
  if constexpr (N == 2) return adaptive_max_pool2d(input, output_size);
  if constexpr (N == 3) return adaptive_max_pool3d(input, output_size);
}

template struct MaxPool<1>;
template struct MaxPool<2>;
template struct MaxPool<3>;
template struct AvgPool<1>;
template struct AvgPool<2>;
template struct AvgPool<3>;
template struct AdaptiveAvgPool<1>;
template struct AdaptiveAvgPool<2>;
template struct AdaptiveAvgPool<3>;
template struct AdaptiveMaxPool<1>;
template struct AdaptiveMaxPool<2>;
template struct AdaptiveMaxPool<3>;

}  // namespace retape::nn
