#include "pooling/window.h"

#include <algorithm>

#include "spatial/spatial.h"

namespace retape::detail {

void check_window(const char* op, kernels::Window window) {
  const auto [size, stride, padding, dilation] = window;
  RETAPE_CHECK(std::min({size, stride, dilation}) > 0 && padding >= 0, ValueError,
               "{}: the kernel size, stride and dilation must be positive and the padding not "
               "negative, got {}, {}, {} and {}",
               op, size, stride, dilation, padding);
  RETAPE_CHECK(std::max({size, stride, dilation, padding}) <= INT32_MAX, ValueError,
               "{}: the kernel size, stride, dilation and padding must be below 2^31, got {}, {}, "
               "{} and {}",
               op, size, stride, dilation, padding);
}

int64_t window_count(const char* op, int64_t length, kernels::Window window, bool ceil_mode) {
  check_window(op, window);
  const auto [size, stride, padding, dilation] = window;
  const int64_t reach = dilation * (size - 1) + 1;
  const int64_t slack = length + 2 * padding - reach + (ceil_mode ? stride - 1 : 0);
  RETAPE_CHECK(slack >= 0, ShapeError,
               "{}: a kernel that spans {} does not fit in a size of {} with padding {}", op, reach,
               length, padding);
  const int64_t count = slack / stride + 1;
  return ceil_mode && (count - 1) * stride >= length + padding ? count - 1 : count;
}

int64_t pooled_size(const char* op, int64_t length, kernels::Window window, bool ceil_mode) {
  const int64_t count = window_count(op, length, window, ceil_mode);
  RETAPE_CHECK(window.padding <= window.size / 2, ValueError,
               "{}: the padding can be at most half the kernel size, got {} and {}", op,
               window.padding, window.size);
  return count;
}

void check_pooled_shape(const char* op, const Tensor& x, int spatial) {
  constexpr const char* dims[] = {"length", "height, width", "depth, height, width"};
  RETAPE_CHECK(has_samples_of(x, spatial + 1), ShapeError,
               "{}: expected (channels, {}), none of them 0, with or without a batch; got shape {}",
               op, dims[spatial - 1], x.shape());
}

void check_adaptive_pooling(const char* op, const Tensor& x, const Shape& sizes) {
  check_pooled_shape(op, x, static_cast<int>(sizes.size()));
  RETAPE_CHECK(std::ranges::min(sizes) >= 0, ValueError,
               "{}: expected an output size that is not negative, got {}", op, sizes);
  const Shape lengths = x.shape().sublist(x.dim() - sizes.size(), x.dim());
  const bool is_global = sizes == Shape::filled(sizes.size(), 1);
  RETAPE_CHECK(
      is_global || std::max(std::ranges::max(sizes), std::ranges::max(lengths)) <= INT32_MAX,
      ShapeError, "{}: spatial sizes must be below 2^31, got shape {} and output size {}", op,
      x.shape(), sizes);
}

Tensor depth_as_rows(const Tensor& volumes) {
  return volumes.contiguous().flatten(0, -4).flatten(2).unsqueeze(2).movedim(3, 1);
}

Tensor rows_as_depth(const Tensor& planes, const Shape& volumes) {
  Shape shape = volumes;
  shape[shape.size() - 3] = planes.size(2);
  return planes.movedim(1, 3).reshape(shape);
}

void list_windows(kernels::Window rows, kernels::Window columns, AttributeVisitor& a) {
  a("size", Shape{rows.size, columns.size});
  a("stride", Shape{rows.stride, columns.stride});
  a("padding", Shape{rows.padding, columns.padding});
  a("dilation", Shape{rows.dilation, columns.dilation});
}

}  // namespace retape::detail
