#include "pooling/max_pooling.h"

#include "composition.h"
#include "families.h"
#include "indexing/selection.h"
#include "pooling/window.h"
#include "retape/core/make.h"
#include "retape/ops/attributes.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "spatial/spatial.h"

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

/// Converts to floats that are ordered as the elements are. float64 cannot hold every int64
/// exactly, so those are replaced by their ranks.
Tensor comparable(const Tensor& x) {
  if (x.is_floating_point()) return x;
  return (x.dtype() == int64 ? x.unique({.return_inverse = true}).inverse_indices : x).to(float64);
}

struct MaxPool2d {
  static constexpr const char* name = "max_pool2d";
  static constexpr int statistics = 1;
  static constexpr Batching batching = Batching::folded;
  const char* op;
  Window rows;
  Window columns;
  bool ceil_mode;
  MemoryFormat input_format = MemoryFormat::contiguous;  ///< noted by save

  TensorList forward(const Tensor& x) const {
    RETAPE_CHECK(!x.is_complex() && x.dtype() != bool_, DTypeError,
                 "{}: expected a floating-point or integer input, got {}", op, x.dtype());
    RETAPE_CHECK(x.size(-2) * x.size(-1) <= INT32_MAX / 2, ShapeError,
                 "{}: a plane holds fewer than 2^30 elements, got shape {}", op, x.shape());
    Shape shape = x.shape();
    shape[x.dim() - 2] = pooled(x.size(-2), rows);
    shape[x.dim() - 1] = pooled(x.size(-1), columns);
    const MemoryFormat format = detail::format_of(x);
    const Tensor planes = comparable(x).contiguous(format);
    Tensor result = detail::make_in(format, shape, planes.dtype(), x.device());
    Tensor positions = detail::make_like(result, int32);
    if (x.numel() > 0) kernels::max_pool2d.on(x)(result, positions, planes, rows, columns);
    if (x.dtype() == int64) result = x.flatten(-2).gather(-1, positions.flatten(-2)).view(shape);
    return {result.to(x.dtype()).contiguous(format), std::move(positions)};
  }
  void save(Saver& saver) {
    input_format = detail::format_of(saver.peek(0));
    saver.output(1);
  }
  TensorList backward(const Context& c) const {
    if (c.recording() || c.grad().numel() == 0) {
      const Tensor positions = c.output(1).flatten(-2);
      const auto selection =
          detail::Selection::elements(name, positions.dim(), positions.dim() - 1);
      Tensor grad = zeros(c.shape(0), c.grad().options());
      detail::put_(selection, grad.flatten(-2), InputList(positions), c.grad().flatten(-2), true);
      return grad;
    }
    const Tensor g = c.grad().contiguous(input_format);
    Tensor grad = detail::make_in(input_format, c.shape(0), g.dtype(), g.device());
    kernels::max_pool2d_backward.on(g)(grad, g, c.output(1), rows, columns);
    return grad;
  }

  static TensorList tangent(const TangentContext& t) {
    const Tensor& positions = t.output(1);
    return t.of().flatten(-2).gather(-1, positions.flatten(-2)).view(positions.shape());
  }

  int64_t pooled(int64_t length, Window window) const {
    const int64_t count = detail::pooled_size(op, length, window, ceil_mode);
    RETAPE_CHECK(always_meets_input(length, window, count), ShapeError,
                 "{}: with dilation {} and padding {}, a window misses all {} elements", op,
                 window.dilation, window.padding, length);
    return count;
  }
  void attributes(AttributeVisitor& a) const { detail::list_windows(rows, columns, a); }
};

/// Planes come first, so that the first of equal elements is the first in row-major order.
TensorList volume_maxima(const char* op, const Tensor& x, const detail::PoolWindows& windows,
                         bool ceil_mode, bool with_indices) {
  // The gradient is rounded to 16 bits once, not after each step.
  const Tensor wide = x.requires_grad() ? x.to(detail::widened(x.dtype())) : x;
  const Tensor planes = wide.contiguous().flatten(0, -4).flatten(0, 1).unsqueeze(1);
  const TensorList slices =
      call_all(MaxPool2d{op, windows[1], windows[2], ceil_mode}, InputList(planes));
  Shape shape = x.shape();
  shape[x.dim() - 2] = slices[0].size(2);
  shape.back() = slices[0].size(3);
  const Tensor rows = detail::depth_as_rows(slices[0].view(shape));
  const TensorList pooled =
      call_all(MaxPool2d{op, windows[0], detail::single_row, ceil_mode}, InputList(rows));
  const Tensor values = detail::rows_as_depth(pooled[0], shape).to(x.dtype());
  if (!with_indices) return values;
  const Tensor depth = detail::rows_as_depth(pooled[1], shape).to(int64);
  return {values, depth * (x.size(-2) * x.size(-1)) + slices[1].view(shape).gather(-3, depth)};
}

template <int N>
TensorList max_pool(const char* op, const Tensor& x, Sizes<N> size,
                    const MaxPoolOptions<N>& options, bool with_indices = false) {
  detail::check_pooled_shape(op, x, N);
  const Sizes<N> stride = options.stride.given ? options.stride : size;
  const Sizes<N> dilation = options.dilation.given ? options.dilation : 1;
  detail::PoolWindows windows = {};
  for (int d = 0; d < N; ++d) windows[d] = {size[d], stride[d], options.padding[d], dilation[d]};
  return detail::pool_maxima(op, x, N, windows, options.ceil_mode, with_indices);
}

ValuesAndIndices with_indices(const TensorList& pooled) { return {pooled[0], pooled[1]}; }

}  // namespace

TensorList detail::pool_maxima(const char* op, const Tensor& x, int64_t dims,
                               const PoolWindows& windows, bool ceil_mode, bool with_indices) {
  if (dims == 3) {
    return composed<"max_pool3d">(
        [=](const Tensor& input) {
          return volume_maxima(op, input, windows, ceil_mode, with_indices);
        },
        x);
  }
  TensorList pooled;
  if (dims == 2) {
    pooled = call_all(MaxPool2d{op, windows[0], windows[1], ceil_mode}, InputList(x));
  } else {
    const Tensor planes = x.contiguous().unsqueeze(-2);
    pooled = call_all(MaxPool2d{op, single_row, windows[0], ceil_mode}, InputList(planes));
    for (Tensor& result : pooled) result = result.squeeze(-2);
  }
  if (!with_indices) return std::move(pooled[0]);
  return {pooled[0], pooled[1].to(int64).contiguous(format_of(pooled[0]))};
}

Tensor max_pool1d(const Tensor& input, Size1 kernel_size, const MaxPool1dOptions& options) {
  RETAPE_CHECK(input.is_floating_point(), DTypeError,
               "max_pool1d: expected a floating-point input, got {}", input.dtype());
  return std::move(max_pool("max_pool1d", input, kernel_size, options)[0]);
}

Tensor max_pool2d(const Tensor& input, Size2 kernel_size, const MaxPool2dOptions& options) {
  return std::move(max_pool("max_pool2d", input, kernel_size, options)[0]);
}

Tensor max_pool3d(const Tensor& input, Size3 kernel_size, const MaxPool3dOptions& options) {
  return std::move(max_pool("max_pool3d", input, kernel_size, options)[0]);
}

ValuesAndIndices max_pool1d_with_indices(const Tensor& input, Size1 kernel_size,
                                         const MaxPool1dOptions& options) {
  return with_indices(max_pool("max_pool1d_with_indices", input, kernel_size, options, true));
}

ValuesAndIndices max_pool2d_with_indices(const Tensor& input, Size2 kernel_size,
                                         const MaxPool2dOptions& options) {
  return with_indices(max_pool("max_pool2d_with_indices", input, kernel_size, options, true));
}

ValuesAndIndices max_pool3d_with_indices(const Tensor& input, Size3 kernel_size,
                                         const MaxPool3dOptions& options) {
  return with_indices(max_pool("max_pool3d_with_indices", input, kernel_size, options, true));
}

void detail::register_pooling_ops() {
  OpFamily("layers").add<MaxPool2d>().add_composites(
      {"max_pool1d", "max_pool3d", "max_pool1d_with_indices", "max_pool2d_with_indices",
       "max_pool3d_with_indices"});
}

}  // namespace retape
