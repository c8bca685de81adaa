// Views that read the storage in a new way.

#include <algorithm>

#include "families.h"
#include "retape/autograd/region.h"
#include "retape/core/limits.h"
#include "retape/ops/interceptor.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "shape/view_op.h"

namespace retape {
namespace {

using detail::Layout;

Tensor checked_view(const Tensor& x, const Layout& layout) {
  const auto& [shape, strides, offset] = layout;
  RETAPE_CHECK(shape.size() == strides.size(), ShapeError,
               "as_strided: sizes {} and strides {} differ in length", shape, strides);
  RETAPE_CHECK(offset >= 0 && std::ranges::all_of(strides, [](int64_t s) { return s >= 0; }),
               ShapeError, "as_strided: strides {} and offset {} cannot be negative", strides,
               offset);
  const auto capacity = static_cast<int64_t>(x.impl().storage->bytes()) / x.element_size();
  RETAPE_CHECK(
      detail::checked_view_numel("as_strided", shape) == 0 ||
          detail::extent(shape, strides) <= capacity - offset,
      ShapeError,
      "as_strided: sizes {}, strides {} and offset {} reach past the storage's {} elements", shape,
      strides, offset, capacity);
  return layout.over(x);
}

struct AsStrided : detail::ViewOp {
  static constexpr const char* name = "as_strided";
  Shape size;
  Strides stride;
  std::optional<int64_t> offset;
  bool is_relative = false;                   ///< the offset counts from that of the input
  std::optional<detail::Region> region = {};  ///< noted by save

  Tensor forward(const Tensor& x) const {
    Layout layout(x);
    layout.shape = size;
    layout.strides = stride;
    // Even a given offset must fit the storage, so a recorder is told in either case.
    layout.offset = is_relative ? layout.offset + *offset : offset.value_or(x.storage_offset());
    return checked_view(x, layout);
  }
  void save(Saver& saver) { region.emplace(saver.peek(0).impl(), forward(saver.peek(0)).impl()); }
  TensorList backward(const Context& c) const {
    return region->read_backward(c.grad(), c.pending_grad());
  }
  Tensor view_of(const Tensor& other) const { return region->view_of(other); }
};

struct ViewAsReal : detail::ViewOp {
  static constexpr const char* name = "view_as_real";

  static Tensor forward(const Tensor& x) {
    RETAPE_CHECK(x.is_complex(), DTypeError, "view_as_real: expected a complex tensor, got {}",
                 x.dtype());
    Layout layout(x);
    for (int64_t& stride : layout.strides) stride *= 2;
    layout.insert(x.dim(), 2, 1);
    return detail::make_over(x.impl().storage, to_real(x.dtype()), layout.shape, layout.strides,
                             2 * layout.offset);
  }
  static TensorList backward(const Context& c) {
    const Tensor& g = c.grad();
    const bool is_paired = g.is_contiguous() && g.numel() > 0 && g.storage_offset() % 2 == 0;
    return (is_paired ? g : g.clone(MemoryFormat::contiguous)).view_as_complex();
  }
  static Tensor view_of(const Tensor& other) { return other.view_as_real(); }
};

struct ViewAsComplex : detail::ViewOp {
  static constexpr const char* name = "view_as_complex";

  static Tensor forward(const Tensor& x) {
    RETAPE_CHECK(x.dtype() == float32 || x.dtype() == float64, DTypeError,
                 "view_as_complex: expected float32 or float64, got {}", x.dtype());
    RETAPE_CHECK(x.dim() > 0 && x.size(-1) == 2, ShapeError,
                 "view_as_complex: the last dim must have size 2, got shape {}", x.shape());
    Layout layout(x);
    layout.erase(x.dim() - 1);
    bool paired = x.stride(-1) == 1 && layout.offset % 2 == 0;
    for (int64_t d = 0; d < layout.shape.size(); ++d) {
      paired = paired && (layout.strides[d] % 2 == 0 || layout.shape[d] == 1);
      layout.strides[d] /= 2;
    }
    RETAPE_CHECK(
        paired, ShapeError,
        "view_as_complex: strides {} and offset {} split the pairs; clone the tensor first",
        x.stride(), x.storage_offset());
    return detail::make_over(x.impl().storage, to_complex(x.dtype()), layout.shape, layout.strides,
                             layout.offset / 2);
  }
  static TensorList backward(const Context& c) { return c.grad().view_as_real(); }
};

}  // namespace

Tensor Tensor::as_strided(const Shape& size, const Strides& stride,
                          std::optional<int64_t> storage_offset) const {
  return call(AsStrided{{}, size, stride, storage_offset}, *this);
}

Tensor detail::restrided(const Tensor& x, const Shape& shape, const Strides& strides,
                         int64_t shift) {
  return call(AsStrided{{}, shape, strides, shift, true}, x);
}

Tensor Tensor::view_as_real() const { return call(ViewAsReal(), *this); }

Tensor Tensor::view_as_complex() const { return call(ViewAsComplex(), *this); }

void detail::register_reinterpret_ops() {
  OpFamily("shape").add<AsStrided, ViewAsReal, ViewAsComplex>();
}

}  // namespace retape
