#include "export/layouts.h"

#include <algorithm>
#include <numeric>

#include "retape/core/layout.h"

namespace retape::onnx {
namespace {

/// A tensor's dims from the outermost in memory to the innermost.
struct MemoryOrder {
  explicit MemoryOrder(const Tensor& x)
      : dims(Dims::filled(x.dim(), 0)), is_plain(x.is_contiguous()) {
    std::iota(dims.begin(), dims.end(), 0);
    if (!is_plain)
      std::ranges::sort(dims, {}, [&](int64_t d) { return std::pair(-x.stride(d), d); });
    for (const int64_t d : dims) shape.push_back(x.size(d));
  }

  Symbol flattened(const Symbol& value) const {
    return (is_plain ? value : value.permute(dims)).reshape(-1);
  }

  Symbol restored(const Symbol& flat) const {
    Dims back = dims;
    for (int64_t d = 0; d < dims.size(); ++d) back[dims[d]] = d;
    return is_plain ? flat.reshape(shape) : flat.reshape(shape).permute(back);
  }

  Dims dims;
  Shape shape;
  bool is_plain;
};

Symbol offsets_of(const Tensor& view, const Tensor& base, Builder& graph) {
  Symbol offsets = graph.number(view.impl().offset - base.impl().offset, int64);
  for (int64_t d = 0; d < view.dim(); ++d) {
    offsets = offsets + graph.positions(view.size(d), d, view.dim()) *
                            (view.size(d) > 1 ? view.stride(d) : 0);
  }
  return offsets;
}

/// Whether the view shows all the base's elements, each once, so that no positions are needed.
bool covers(const Tensor& view, const Tensor& base) {
  return view.numel() == base.numel() && detail::is_dense(view);
}

bool is_laid_out_as(const Tensor& view, const Tensor& base) {
  return view.shape() == base.shape() &&
         detail::same_strides(view.shape(), view.stride(), base.stride());
}

}  // namespace

bool lies_in(const Tensor& view, const Tensor& base) {
  const int64_t start = view.impl().offset - base.impl().offset;
  return view.dtype() == base.dtype() && detail::is_dense(base) &&
         (view.numel() == 0 ||
          (start >= 0 && start + detail::extent(view.shape(), view.stride()) <= base.numel()));
}

Symbol read_view(const Tensor& view, const Tensor& base, const Symbol& of_base) {
  if (is_laid_out_as(view, base)) return of_base;
  const Symbol flat = MemoryOrder(base).flattened(of_base);
  if (covers(view, base)) return MemoryOrder(view).restored(flat);
  return flat.op("Gather", {offsets_of(view, base, *flat.builder)});
}

Symbol write_view(const Tensor& view, const Symbol& values, const Tensor& base,
                  const Symbol& of_base) {
  if (covers(view, base)) return read_view(base, view, values);
  const MemoryOrder order(base);
  const Symbol offsets = offsets_of(view, base, *values.builder);
  return order.restored(
      order.flattened(of_base).op("ScatterElements", {offsets.reshape(-1), values.reshape(-1)}));
}

}  // namespace retape::onnx
