#include "families.h"
#include "indexing/selection.h"
#include "network/window.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using kernels::Window;

// Dilation can make a window step over the whole input, from padding to padding.
bool always_meets_input(int64_t length, Window window, int64_t count) {
  for (int64_t i = 0; i < count && i * window.stride < window.padding; ++i) {
    const int64_t start = i * window.stride - window.padding;
    const int64_t skipped = (window.dilation - 1 - start) / window.dilation;
    if (skipped >= window.size || start + skipped * window.dilation >= length) return false;
  }
  return true;
}

struct MaxPool2d {
  static constexpr const char* name = "max_pool2d";
  static constexpr int statistics = 1;
  Window rows;
  Window columns;
  bool ceil_mode;

  TensorList forward(const Tensor& x) const {
    RETAPE_CHECK(x.is_floating_point(), DTypeError,
                 "max_pool2d: expected a floating-point input, got {}", x.dtype());
    RETAPE_CHECK((x.dim() == 3 || x.dim() == 4) && x.size(-3) * x.size(-2) * x.size(-1) > 0,
                 ShapeError,
                 "max_pool2d: expected (channels, height, width), none of them 0, with or without "
                 "a batch; got shape {}",
                 x.shape());
    RETAPE_CHECK(x.size(-2) * x.size(-1) <= INT32_MAX / 2, ShapeError,
                 "max_pool2d: a plane holds fewer than 2^30 elements, got shape {}", x.shape());
    Shape shape = x.shape();
    shape[x.dim() - 2] = pooled(x.size(-2), rows);
    shape[x.dim() - 1] = pooled(x.size(-1), columns);
    const Tensor planes = x.contiguous().to(detail::widened(x.dtype()));
    const Tensor result = empty(shape, planes.options());
    Tensor positions = detail::make_like(result, int32);
    if (x.numel() > 0) kernels::max_pool2d.on(x)(result, positions, planes, rows, columns);
    const MemoryFormat format =
        detail::prefers_channels_last(x) ? MemoryFormat::channels_last : MemoryFormat::contiguous;
    return {result.to(x.dtype()).contiguous(format), std::move(positions)};
  }
  static void save(Saver& saver) { saver.output(1); }
  static TensorList backward(const Context& c) {
    if (c.recording() || c.grad().numel() == 0) {
      const Tensor positions = c.output(1).flatten(-2);
      const auto selection =
          detail::Selection::elements(name, positions.shape(), positions.dim() - 1);
      Tensor grad = zeros(c.shape(0), c.grad().options());
      detail::put_(selection, grad.flatten(-2), InputList(positions), c.grad().flatten(-2), true);
      return grad;
    }
    const Tensor g = c.grad().contiguous().to(detail::widened(c.grad().dtype()));
    Tensor grad = empty(c.shape(0), g.options());
    kernels::max_pool2d_backward.on(g)(grad, g, c.output(1));
    return grad;
  }

  int64_t pooled(int64_t length, Window window) const {
    const int64_t count = detail::window_count(name, length, window, ceil_mode);
    RETAPE_CHECK(window.padding <= window.size / 2, ValueError,
                 "max_pool2d: the padding can be at most half the kernel size, got {} and {}",
                 window.padding, window.size);
    RETAPE_CHECK(always_meets_input(length, window, count), ShapeError,
                 "max_pool2d: with dilation {} and padding {}, a window misses all {} elements",
                 window.dilation, window.padding, length);
    return count;
  }
};

}  // namespace

Tensor max_pool2d(const Tensor& input, Size2 kernel_size, const MaxPool2dOptions& options) {
  const Size2 stride = options.stride.given ? options.stride : kernel_size;
  const Size2 dilation = options.dilation.given ? options.dilation : 1;
  const Window rows{kernel_size[0], stride[0], options.padding[0], dilation[0]};
  const Window columns{kernel_size[1], stride[1], options.padding[1], dilation[1]};
  return call(MaxPool2d{rows, columns, options.ceil_mode}, input);
}

void detail::register_pooling_ops() { OpFamily("layers").add<MaxPool2d>(); }

}  // namespace retape
