#include "operators/windows.h"

#include <algorithm>

namespace retape::onnx {

Shape checked_sizes(Node& n, const char* name, int64_t least) {
  Shape sizes = n.integers(name);
  n.require(
      std::ranges::all_of(sizes, [&](int64_t size) { return size >= least && size <= INT32_MAX; }),
      fmt::format("with {} out of range", name));
  return sizes;
}

WindowAttributes::WindowAttributes(Node& n)
    : auto_pad(n.choice<AutoPad>("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"})),
      kernel_(checked_sizes(n, "kernel_shape", 1)),
      strides_(checked_sizes(n, "strides", 1)),
      dilations_(checked_sizes(n, "dilations", 1)),
      pads_(checked_sizes(n, "pads", 0)) {
  n.require(kernel_.size() <= 3, "in more than 3 dims");
}

Windows WindowAttributes::given(const Tensor& x, const Tensor& weight) const {
  const int64_t dims = x.dim() - 2;
  const auto or_all = [&](const Shape& list, int64_t count, int64_t value) {
    RETAPE_CHECK(list.empty() || list.size() == count, ShapeError,
                 "its attribute {} does not suit an input of shape {}", list, x.shape());
    return list.empty() ? Shape::filled(count, value) : list;
  };
  const Shape kernel =
      weight.defined() && weight.dim() > 2 ? weight.shape().sublist(2, weight.dim()) : kernel_;
  RETAPE_CHECK(
      dims >= 1 && dims <= 3 && kernel.size() == dims && std::ranges::max(kernel) <= INT32_MAX,
      ShapeError, "a kernel of {} does not suit an input of shape {}", kernel, x.shape());
  const Shape pads = or_all(auto_pad == AutoPad::explicit_pads ? pads_ : Shape(), 2 * dims, 0);
  return {kernel, or_all(strides_, dims, 1), or_all(dilations_, dims, 1), pads.sublist(0, dims),
          pads.sublist(dims, 2 * dims)};
}

Windows WindowAttributes::on(const Tensor& x, const Tensor& weight) const {
  Windows windows = given(x, weight);
  for (int64_t d = 0; auto_pad >= AutoPad::same_upper && d < windows.dims(); ++d) {
    const int64_t size = x.size(2 + d);
    const int64_t last_start = (size - 1) / windows.strides[d] * windows.strides[d];
    const int64_t total = std::max<int64_t>(last_start + windows.span(d) - size, 0);
    windows.before[d] = auto_pad == AutoPad::same_upper ? total / 2 : total - total / 2;
    windows.after[d] = total - windows.before[d];
  }
  return windows;
}

Tensor padded(const Tensor& x, const Shape& before, const Shape& after, const Scalar& value) {
  Shape sizes;
  for (int64_t d = before.size() - 1; d >= 0; --d) {
    sizes.push_back(before[d]);
    sizes.push_back(after[d]);
  }
  return sizes == Shape::filled(sizes.size(), 0) ? x : pad(x, sizes, {.value = value});
}

}  // namespace retape::onnx
