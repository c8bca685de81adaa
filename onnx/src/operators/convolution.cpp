#include <algorithm>

#include "operators/windows.h"

namespace retape::onnx {
namespace {

Kernel convolution(Node& n) {
  return [attributes = WindowAttributes(n), groups = n.integer("group", 1)](Call& c) {
    Tensor x = c[0];
    const Tensor weight = c[1];
    Windows w = attributes.on(x, weight);
    if (w.before != w.after) {
      x = padded(x, w.before, w.after);
      w.before = Shape::filled(w.dims(), 0);
    }
    const auto run = [&](auto convolve, auto sizes) {
      return convolve(x, weight, c.optional(2),
                      {sizes(w.strides), sizes(w.before), sizes(w.dilations), groups});
    };
    return for_dims(w.dims(), run, conv1d, conv2d, conv3d);
  };
}

Kernel transposed_convolution(Node& n) {
  return [attributes = WindowAttributes(n), groups = n.integer("group", 1),
          extra = checked_sizes(n, "output_padding", 0),
          wanted = checked_sizes(n, "output_shape", 0)](Call& c) {
    const Tensor x = c[0];
    const Tensor weight = c[1];
    Windows w = attributes.given(x, weight);
    const int64_t dims = w.dims();
    RETAPE_CHECK(
        (extra.empty() || extra.size() == dims) && (wanted.empty() || wanted.size() >= dims),
        ShapeError, "its output_padding or output_shape does not suit shape {}", x.shape());
    // From here on, `after` is what is cut from the end of the full result.
    bool is_usual = true;
    for (int64_t d = 0; d < dims; ++d) {
      const int64_t added = extra.empty() ? 0 : extra[d];
      const int64_t size = x.size(2 + d);
      RETAPE_CHECK(size <= INT32_MAX, ShapeError, "shape {} is too large", x.shape());
      if (!wanted.empty() || attributes.auto_pad >= AutoPad::same_upper) {
        const int64_t length =
            wanted.empty() ? size * w.strides[d] : wanted[wanted.size() - dims + d];
        const int64_t total = (size - 1) * w.strides[d] + w.span(d) + added - length;
        const int64_t cut = std::max<int64_t>(total, 0);
        w.before[d] = attributes.auto_pad == AutoPad::same_upper ? cut / 2 : cut - cut / 2;
        w.after[d] = total - w.before[d];
      }
      w.after[d] -= added;
      is_usual = is_usual && w.after[d] <= w.before[d] && w.before[d] - w.after[d] < w.strides[d];
    }
    const auto convolve = [&](const Tensor& bias, const Shape& padding, const Shape& at_end) {
      const auto run = [&](auto function, auto sizes) {
        return function(
            x, weight, bias,
            {sizes(w.strides), sizes(padding), sizes(at_end), groups, sizes(w.dilations)});
      };
      return for_dims(dims, run, conv_transpose1d, conv_transpose2d, conv_transpose3d);
    };
    if (is_usual) {
      for (int64_t d = 0; d < dims; ++d) w.after[d] = w.before[d] - w.after[d];
      return convolve(c.optional(2), w.before, w.after);
    }
    for (int64_t d = 0; d < dims; ++d) {
      w.before[d] = -w.before[d];
      w.after[d] = -w.after[d];
    }
    const Shape none = Shape::filled(dims, 0);
    const Tensor result = padded(convolve({}, none, none), w.before, w.after);
    return c.has(2) ? result + along(c[2], 1, x.dim()) : result;
  };
}

}  // namespace

void add_convolution_operators(Operators& table) {
  table.add("Conv", convolution, {.weights = inputs_at(1, 2)});
  table.add("ConvTranspose", transposed_convolution, {.weights = inputs_at(1, 2)});
}

}  // namespace retape::onnx
