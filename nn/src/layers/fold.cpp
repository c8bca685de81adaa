#include "repr.h"
#include "retape/nn/conv.h"

namespace retape::nn {
namespace {

std::string patches_repr(Size2 kernel_size, const FoldOptions& options) {
  using detail::repr;
  return fmt::format("kernel_size={}, dilation={}, padding={}, stride={}", repr(kernel_size),
                     repr(options.dilation), repr(options.padding), repr(options.stride));
}

}  // namespace

Unfold::Unfold(Size2 window, const FoldOptions& options)
    : LayerWith(options), kernel_size(window) {}

std::string Unfold::extra_repr() const { return patches_repr(kernel_size, *this); }

Tensor Unfold::forward(const Tensor& input) const { return unfold(input, kernel_size, *this); }

Fold::Fold(Size2 size, Size2 window, const FoldOptions& options)
    : LayerWith(options), output_size(size), kernel_size(window) {}

std::string Fold::extra_repr() const {
  return fmt::format("output_size={}, {}", detail::repr(output_size),
                     patches_repr(kernel_size, *this));
}

Tensor Fold::forward(const Tensor& input) const {
  return fold(input, output_size, kernel_size, *this);
}

}  // namespace retape::nn
