// Python's indexing expressions: t[...] to read and to assign.

#include <algorithm>
#include <span>

#include "indexing/selection.h"
#include "retape/core/layout.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using detail::Selection;
using Kind = Index::Kind;

bool is_mask(const Tensor& index) { return index.dtype() == bool_ || index.dtype() == uint8; }

int64_t dims_used(const Index& index) {
  if (index.kind() == Kind::ellipsis || index.kind() == Kind::new_axis) return 0;
  return index.kind() == Kind::tensor && is_mask(index.tensor()) ? index.tensor().dim() : 1;
}

/// An indexing expression taken apart: a view of the tensor, and index tensors into that view.
class Subscript {
 public:
  Subscript(const Tensor& tensor, std::span<const Index> indices) : view_(tensor) {
    int64_t used = 0;
    for (const Index& index : indices) used += dims_used(index);
    RETAPE_CHECK(used <= tensor.dim(), IndexError,
                 "index: the indices use {} dims, but the tensor has shape {}", used,
                 tensor.shape());
    RETAPE_CHECK(std::ranges::count(indices, Kind::ellipsis, &Index::kind) <= 1, IndexError,
                 "index: there can be only one ellipsis");
    for (const Index& index : indices) add(index, tensor.dim() - used);
    if (view_.is_same(tensor) && is_view()) view_ = tensor.view(tensor.shape());
  }

  bool is_view() const { return positions_.empty(); }

  Tensor read() {
    if (is_view()) return view_;
    const Selection selection = arrange();
    return detail::take(selection, view_, InputList().add_all(positions_));
  }

  void write(const Tensor& values, bool accumulate) {
    if (is_view()) {
      const Tensor fitted = without_spare_dims(values, view_.dim());
      if (accumulate) {
        view_.add_(fitted);
      } else {
        fitted.dim() == 0 ? view_.fill_(fitted) : view_.copy_(fitted);
      }
      return;
    }
    const Selection selection = arrange();
    Tensor fitted = without_spare_dims(values, selection.shape.size());
    if (fitted.impl().is_number) fitted.item().check_fits("index_put_", view_.dtype());
    if (fitted.dim() == 0) fitted = fitted.to(view_.device(), view_.dtype());
    detail::put_(selection, view_, InputList().add_all(positions_), fitted, accumulate);
  }

 private:
  static Tensor without_spare_dims(Tensor values, int64_t rank) {
    while (values.dim() > rank && values.size(0) == 1) values = values.squeeze(0);
    return values;
  }

  void add(const Index& index, int64_t unused_dims) {
    switch (index.kind()) {
      case Kind::integer: view_ = view_.select(next_, index.integer()); break;
      case Kind::slice: add_slice(index.slice()); break;
      case Kind::ellipsis: next_ += unused_dims; break;
      case Kind::new_axis: view_ = view_.unsqueeze(next_++); break;
      case Kind::tensor: add_tensor(index.tensor()); break;
    }
  }

  void add_slice(const Slice& slice) {
    if (slice.start || slice.stop || slice.step != 1) {
      view_ = view_.slice(next_, slice.start, slice.stop, slice.step);
    }
    ++next_;
  }

  void add_tensor(const Tensor& index) {
    RETAPE_CHECK(index.device().is_cpu() || index.device() == view_.device(), DeviceError,
                 "index: the tensor is on {}, but an index is on {}", view_.device(),
                 index.device());
    if (is_mask(index)) {
      add_mask(index);
    } else if (index.dim() == 0 && is_integer(index.dtype())) {
      view_ = view_.select(next_, index.item<int64_t>());
    } else {
      RETAPE_CHECK(index.dtype() == int64 || index.dtype() == int32, IndexError,
                   "index: an index tensor must be int64, int32 or bool, got {}", index.dtype());
      add_positions(index);
    }
  }

  void add_mask(const Tensor& mask) {
    if (mask.dim() == 0) {
      view_ = view_.unsqueeze(next_);
      add_mask(mask.view(1));
      return;
    }
    const Shape covered = view_.shape().sublist(next_, next_ + mask.dim());
    RETAPE_CHECK(mask.shape() == covered, IndexError,
                 "index: a mask of shape {} does not match the sizes {} that it covers",
                 mask.shape(), covered);
    const Tensor coordinates = mask.nonzero();
    for (int64_t d = 0; d < mask.dim(); ++d) add_positions(coordinates.select(1, d));
  }

  void add_positions(const Tensor& positions) {
    positions_.push_back(positions.to(view_.device()));
    indexed_.push_back(next_++);
  }

  Shape common_shape() const try {
    Shape shape;
    for (const Tensor& index : positions_) {
      shape = detail::broadcast_shapes("index", shape, index.shape());
    }
    return shape;
  } catch (const ShapeError& error) {
    throw IndexError(error.what());
  }

  // The indices' shape stands where their dims stood if those are neighbours, and otherwise first.
  Selection arrange() {
    Selection selection{
        .op = "index", .shape = {}, .follows = {}, .indexed = indexed_, .wraps = true};
    for (int64_t d = 0; d < view_.dim(); ++d) {
      if (std::ranges::find(indexed_, d) != indexed_.end()) continue;
      selection.shape.push_back(view_.shape()[d]);
      selection.follows.push_back(d);
    }
    const bool neighbours = indexed_.back() - indexed_[0] < indexed_.size();
    int64_t place = neighbours ? indexed_[0] : 0;
    const int64_t trailing = selection.shape.size() - place;
    for (const int64_t size : common_shape()) {
      selection.shape.insert(place, size);
      selection.follows.insert(place++, Selection::by_index);
    }
    for (Tensor& index : positions_) {
      Shape padded = index.shape();
      padded.resize(index.dim() + trailing, 1);
      index = index.view(padded);
    }
    return selection;
  }

  Tensor view_;
  int64_t next_ = 0;  ///< the dim of the view that the next index applies to
  TensorList positions_;
  Dims indexed_;
};

}  // namespace

Index::Index(const std::vector<int64_t>& positions) : Index(retape::tensor(positions)) {}

Tensor Tensor::index(const std::vector<Index>& indices) const {
  return Subscript(*this, indices).read();
}

const Tensor& Tensor::index_put_(const std::vector<Index>& indices, const Operand& values,
                                 const IndexPutOptions& options) const {
  Subscript(*this, indices).write(*values, options.accumulate);
  return *this;
}

Indexed Tensor::operator[](const Index& index) const {
  return operator[](std::initializer_list<Index>{index});
}

Indexed Tensor::operator[](std::initializer_list<Index> indices) const {
  Subscript subscript(*this, indices);
  Indexed result(subscript.read());
  if (!subscript.is_view()) {
    result.source_ = *this;
    result.indices_ = indices;
  }
  return result;
}

void Indexed::assign(const Tensor& values) const {
  RETAPE_CHECK(
      !of_copy_, IndexError,
      "index: indexing by a tensor makes a copy, so assigning to a part of that copy would "
      "change nothing; put all the indices in one pair of brackets");
  if (source_.defined()) {
    source_.index_put_(indices_, values);
  } else if (!is_same(values)) {
    index_put_({}, values);
  }
}

void Indexed::operator=(const Operand& value) && { assign(*value); }
void Indexed::operator+=(const Operand& value) && { assign(add_(value)); }
void Indexed::operator-=(const Operand& value) && { assign(sub_(value)); }
void Indexed::operator*=(const Operand& value) && { assign(mul_(value)); }
void Indexed::operator/=(const Operand& value) && { assign(div_(value)); }

}  // namespace retape
