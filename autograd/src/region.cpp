#include "retape/autograd/region.h"

#include <algorithm>
#include <utility>

#include "retape/autograd/node.h"
#include "retape/core/index.h"
#include "retape/core/layout.h"

namespace retape::detail {

Region::RealLayout::RealLayout(const TensorImpl& tensor)
    : shape(tensor.shape),
      strides(tensor.strides),
      offset(tensor.offset),
      complex(is_complex(tensor.dtype)) {
  if (!complex) return;
  for (int64_t& stride : strides) stride *= 2;
  offset *= 2;
  shape.push_back(2);
  strides.push_back(1);
}

Region::Region(const TensorImpl& whole, const TensorImpl& view) : whole_(whole), view_(view) {
  // Rounded down to even, so that complex numbers stay aligned in the buffer.
  const int64_t start = std::min(whole_.offset, view_.offset) / 2 * 2;
  whole_.offset -= start;
  view_.offset -= start;
  length_ = std::max(whole_.offset + extent(whole_.shape, whole_.strides),
                     view_.offset + extent(view_.shape, view_.strides));
}

bool Region::is_plain_part() const {
  if (may_overlap_itself(whole_.shape, whole_.strides)) return false;
  const int64_t count = checked_numel("backward", whole_.shape);
  return extent(whole_.shape, whole_.strides) == count && view_.offset >= whole_.offset &&
         length_ == whole_.offset + count && !may_overlap_itself(view_.shape, view_.strides);
}

Tensor Region::view_of(const Tensor& other) const {
  if (!is_plain_part()) return {};
  const Tensor reals = whole_.as_reals(other);
  const int64_t offset = reals.storage_offset() + view_.offset - whole_.offset;
  const bool splits_pairs = view_.complex && offset % 2 != 0;
  if (splits_pairs || !same_strides(whole_.shape, reals.stride(), whole_.strides)) return {};
  return view_.restored(reals.as_strided(view_.shape, view_.strides, offset));
}

Tensor Region::zeros(const Tensor& like) const {
  return like.new_zeros(length_, {.dtype = to_real(like.dtype())});
}

Tensor Region::summed_into_buffer(const RealLayout& window, const Tensor& reals) const {
  Tensor buffer = zeros(reals);
  if (!may_overlap_itself(window.shape, window.strides)) {
    window.in(buffer).copy_(reals);
    return buffer;
  }
  // Built a dim at a time, so that only the last step has the window's size.
  Tensor positions = reals.new_full({}, window.offset, {.dtype = int64});
  for (int64_t d = 0; d < window.shape.size(); ++d) {
    const Tensor steps = positions.new_ones(window.shape[d]).cumsum(0).sub_(1);
    positions = positions.unsqueeze(-1).add(steps.mul_(window.strides[d]));
  }
  return buffer.index_put_({positions}, reals, {.accumulate = true});
}

// For a window that shows each element of the whole once, in another order or shape.
Tensor Region::rearranged(const RealLayout& window, const Tensor& reals) const {
  const auto outermost_first = [](const RealLayout& layout) {
    Dims order;
    for (int64_t d = 0; d < layout.shape.size(); ++d) order.push_back(d);
    std::ranges::sort(order, {}, [&](int64_t d) { return std::pair(-layout.strides[d], d); });
    return order;
  };
  const Dims from = outermost_first(window);
  const Dims to = outermost_first(whole_);
  Shape sizes;
  Dims back = to;
  for (const int64_t d : to) {
    back[d] = sizes.size();
    sizes.push_back(whole_.shape[d]);
  }
  const Tensor grad = (std::ranges::is_sorted(from) ? reals : reals.permute(from)).reshape(sizes);
  return std::ranges::is_sorted(to) ? grad : grad.permute(back);
}

Tensor Region::read_backward(const Tensor& view_grad, const Tensor& pending) const {
  if (const Tensor part = pending.defined() ? view_of(pending) : Tensor(); part.defined()) {
    part.add_(view_grad);
    return {};
  }
  // Summing over the expanded dims first is much faster than adding element by element.
  RealLayout window = view_;
  for (int64_t d = 0; d < window.shape.size(); ++d) {
    if (window.strides[d] == 0) window.shape[d] = std::min<int64_t>(window.shape[d], 1);
  }
  const Tensor reals = view_.as_reals(view_grad).sum_to_size(window.shape);
  const auto fills_buffer = [&](const RealLayout& layout) {
    return layout.offset == whole_.offset && !may_overlap_itself(layout.shape, layout.strides) &&
           checked_numel("backward", layout.shape) == length_ - layout.offset;
  };
  if (!whole_.complex && fills_buffer(whole_) && fills_buffer(window)) {
    return rearranged(window, reals);
  }
  const Tensor buffer = summed_into_buffer(window, reals);
  Tensor grad = whole_.in(buffer);
  if (may_overlap_itself(whole_.shape, whole_.strides)) {
    // Elements of the whole that share a cell share its gradient equally.
    const Tensor one = buffer.new_ones({});
    grad = grad.div(whole_.in(summed_into_buffer(whole_, one))).contiguous();
  }
  return whole_.restored(grad);
}

TensorList Region::write_backward(Tensor& whole_grad) const {
  // In a loop of writes, each node passes the same gradient on to the previous one and touches only
  // its own region of it. That keeps the cost of a write proportional to its size.
  make_writable(whole_grad);
  if (const Tensor part = view_of(whole_grad); part.defined()) {
    Tensor written = part.clone(MemoryFormat::contiguous);
    part.zero_();
    return {whole_grad, std::move(written)};
  }
  // The result has the whole's layout, so the backward of the previous write can take the fast path
  // above.
  const Tensor buffer = summed_into_buffer(whole_, whole_.as_reals(whole_grad));
  const Tensor written = view_.in(buffer).clone(MemoryFormat::contiguous);
  view_.in(buffer).zero_();
  return {whole_.restored(whole_.in(buffer)), view_.restored(written)};
}

}  // namespace retape::detail
