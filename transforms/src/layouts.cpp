#include "layouts.h"

#include <algorithm>
#include <utility>

#include "retape/core/layout.h"
#include "retape/ops/interceptor.h"
#include "retape/tensor.h"

namespace retape::transforms {

Tensor copy_with_strides(const Tensor& values, const Strides& strides) {
  const Shape& shape = values.shape();
  if (values.numel() == 0 ||
      detail::same_strides(shape, strides, detail::contiguous_strides(shape))) {
    return values.clone(MemoryFormat::contiguous);
  }
  if (const int64_t span = detail::extent(shape, strides); span > values.numel()) {
    return detail::restrided(values.new_zeros(span), shape, strides, 0).copy_(values);
  }
  Dims order;
  for (int64_t d = 0; d < shape.size(); ++d) order.push_back(d);
  std::ranges::sort(order, {}, [&](int64_t d) { return std::pair(-strides[d], d); });
  Dims back = order;
  for (int64_t d = 0; d < order.size(); ++d) back[order[d]] = d;
  return values.permute(order).clone(MemoryFormat::contiguous).permute(back);
}

Tensor whole_of(const Tensor& x) {
  const detail::TensorImpl& view = x.impl();
  const bool has_root = view.history.root && view.history.root->storage.get() == view.storage.get();
  Tensor root = has_root ? Tensor(view.history.root) : x;
  const auto capacity = static_cast<int64_t>(view.storage->bytes()) / root.element_size();
  if (root.numel() == capacity && detail::is_dense(root)) return root;
  return detail::restrided(root, capacity, 1, -root.impl().offset);
}

Tensor view_like(const Tensor& root, const Tensor& model, int64_t shift, bool of_samples) {
  if (root.is_complex() && !model.is_complex()) {
    return view_like(root.view_as_real(), model, shift, of_samples);
  }
  const GradMode mode(is_grad_enabled() && !is_off_tape_view(model));
  Shape shape = model.shape();
  Strides strides = model.stride();
  const bool pairs_reals = model.is_complex() && !root.is_complex();
  if (pairs_reals) {
    for (int64_t& stride : strides) stride *= 2;
    shape.push_back(2);
    strides.push_back(1);
  }
  if (of_samples) {
    shape.insert(0, root.size(0));
    strides.insert(0, root.stride(0));
  }
  Tensor view = detail::restrided(root, shape, strides, shift / root.element_size());
  if (!pairs_reals) return view;
  const bool splits_pairs =
      view.storage_offset() % 2 != 0 || (of_samples && root.stride(0) % 2 != 0);
  return (splits_pairs ? view.clone(MemoryFormat::contiguous) : view).view_as_complex();
}

void check_is_view(const char* op, const Tensor& given, const Tensor& root) {
  RETAPE_CHECK(given.impl().storage.get() == root.impl().storage.get(), ShapeError,
               "{}_: a transform cannot write through this complex view of an odd number of reals; "
               "clone the view first",
               op);
}

}  // namespace retape::transforms
