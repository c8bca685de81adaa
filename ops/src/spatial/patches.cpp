// Cutting images into patches and summing patches into images are each other's derivative.

#include <array>

#include "families.h"
#include "pooling/window.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "spatial/spatial.h"

namespace retape {
namespace {

/// Where the patches lie in the last two dims. The dims before the channels may be any.
struct Patches {
  Patches(const char* name, Size2 size, const FoldOptions& options) : op(name) {
    for (int d = 0; d < 2; ++d) {
      windows[d] = {size[d], options.stride.given ? options.stride[d] : 1, options.padding[d],
                    options.dilation.given ? options.dilation[d] : 1};
      detail::check_window(op, windows[d]);
    }
  }

  void check_dtype(const Tensor& x) const {
    RETAPE_CHECK(is_inexact(x.dtype()) || x.dtype() == bool_, DTypeError,
                 "{}: expected a floating-point, complex or bool input, got {}", op, x.dtype());
  }

  bool may_overlap() const {
    const auto along = [](kernels::Window w) { return (w.size - 1) * w.dilation >= w.stride; };
    return along(windows[0]) || along(windows[1]);
  }

  /// (..., channels, kernel height, kernel width, patches down, patches across).
  Shape shape_for(const Shape& images) const {
    Shape shape = images.sublist(0, images.size() - 2);
    for (const kernels::Window& window : windows) shape.push_back(window.size);
    for (int d = 0; d < 2; ++d) {
      const int64_t length = images[images.size() - 2 + d];
      RETAPE_CHECK(length > 0 && length <= INT32_MAX, ShapeError,
                   "{}: a height or a width is from 1 to 2^31 - 1, got {}", op, length);
      shape.push_back(detail::window_count(op, length, windows[d]));
    }
    detail::checked_numel(op, shape);
    return shape;
  }

  /// A view of padded images in that shape.
  Tensor over(const Tensor& padded, const Shape& shape) const {
    Strides strides = padded.stride().sublist(0, padded.dim() - 2);
    for (int d = 0; d < 2; ++d) {
      strides.push_back(windows[d].size > 1 ? padded.stride(d - 2) * windows[d].dilation : 0);
    }
    for (int d = 0; d < 2; ++d) {
      const bool steps = shape[shape.size() - 2 + d] > 1;
      strides.push_back(steps ? padded.stride(d - 2) * windows[d].stride : 0);
    }
    return detail::alias(padded, shape, strides, padded.impl().offset);
  }

  const char* op;
  std::array<kernels::Window, 2> windows = {};
};

/// Nothing overlaps in one tap of all the patches, or in all the taps of one patch. So along each
/// dim the loop goes over whichever are fewer.
void add_overlapping(const Tensor& targets, const Tensor& terms) {
  const int64_t down = terms.size(-4) <= terms.size(-2) ? -4 : -2;
  const int64_t across = terms.size(-3) <= terms.size(-1) ? -3 : -1;
  for (int64_t i = 0; i < terms.size(down); ++i) {
    for (int64_t j = 0; j < terms.size(across); ++j) {
      const auto part = [&](const Tensor& t) { return t.narrow(down, i, 1).narrow(across, j, 1); };
      part(targets).add_(part(terms));
    }
  }
}

struct Im2Col {
  static constexpr const char* name = "im2col";
  static constexpr bool linear = true;
  static constexpr Batching batching = Batching::stacked;
  Patches patches;

  Tensor forward(const Tensor& x) const {
    patches.check_dtype(x);
    const Shape shape = patches.shape_for(x.shape());
    const Tensor result = x.new_empty(shape);
    const int64_t above = patches.windows[0].padding;
    const int64_t beside = patches.windows[1].padding;
    if (result.numel() > 0) {
      const Tensor padded = above + beside > 0 ? pad(x, {beside, beside, above, above}) : x;
      result.copy_(patches.over(padded, shape));
    }
    return result.flatten(-2).flatten(-4, -2);
  }
  TensorList backward(const Context& c) const;
  void attributes(AttributeVisitor& a) const {
    detail::list_windows(patches.windows[0], patches.windows[1], a);
  }
};

struct Col2Im {
  static constexpr const char* name = "fold";
  static constexpr bool linear = true;
  static constexpr Batching batching = Batching::stacked;
  Patches patches;
  Size2 output_size;

  Tensor forward(const Tensor& x) const {
    patches.check_dtype(x);
    const auto& [rows, columns] = patches.windows;
    const int64_t taps = rows.size * columns.size;
    Shape images = x.shape().sublist(0, x.dim() - 2);
    for (const int64_t size : {x.size(-2) / taps, output_size[0], output_size[1]}) {
      images.push_back(size);
    }
    const Shape shape = patches.shape_for(images);
    const int64_t count = shape[shape.size() - 2] * shape.back();
    RETAPE_CHECK(x.size(-2) % taps == 0 && x.size(-1) == count, ShapeError,
                 "{}: expected (channels * {}, {} patches) for this kernel and output size, got "
                 "shape {}",
                 name, taps, count, x.shape());
    if (x.numel() == 0) return x.new_empty(images);

    images[images.size() - 2] += 2 * rows.padding;
    images.back() += 2 * columns.padding;
    detail::checked_numel(name, images);
    const Tensor sums = x.new_zeros(images, {.dtype = detail::widened(x.dtype())});
    const Tensor targets = patches.over(sums, shape);
    const Tensor terms = x.reshape(shape);
    if (patches.may_overlap()) {
      add_overlapping(targets, terms);
    } else {
      targets.copy_(terms);
    }
    const Tensor kept =
        sums.narrow(-2, rows.padding, output_size[0]).narrow(-1, columns.padding, output_size[1]);
    return kept.numel() == sums.numel() ? sums.to(x.dtype())
                                        : x.new_empty(kept.shape()).copy_(kept);
  }
  TensorList backward(const Context& c) const { return call(Im2Col{patches}, c.grad()); }
};

TensorList Im2Col::backward(const Context& c) const {
  const Shape& shape = c.shape(0);
  return call(Col2Im{patches, {shape[shape.size() - 2], shape.back()}}, c.grad());
}

}  // namespace

Tensor unfold(const Tensor& input, Size2 kernel_size, const FoldOptions& options) {
  detail::check_pooled_shape("unfold", input, 2);
  return call(Im2Col{{"unfold", kernel_size, options}}, input);
}

Tensor fold(const Tensor& input, Size2 output_size, Size2 kernel_size, const FoldOptions& options) {
  RETAPE_CHECK(detail::has_samples_of(input, 2), ShapeError,
               "fold: expected (channels * kernel elements, patches), neither of them 0, with or "
               "without a batch; got shape {}",
               input.shape());
  return call(Col2Im{{"fold", kernel_size, options}, output_size}, input);
}

void detail::register_patch_ops() { OpFamily("layers").add<Im2Col, Col2Im>(); }

}  // namespace retape
