// Python's indexing expressions: t[...] to read and to assign.

#include <algorithm>
#include <span>
#include <utility>

#include "families.h"
#include "indexing/selection.h"
#include "retape/core/annex.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "shape/view_op.h"

namespace retape {
namespace {

using detail::Indexed;
using detail::Selection;
using Kind = Index::Kind;

bool is_mask(const Tensor& index) { return index.dtype() == bool_ || index.dtype() == uint8; }

int64_t dims_used(const Index& index) {
  if (index.kind() == Kind::ellipsis || index.kind() == Kind::new_axis) return 0;
  return index.kind() == Kind::tensor && is_mask(index.tensor()) ? index.tensor().dim() : 1;
}

/// The view that indices give when they pick everything.
struct Alias : detail::ViewOp {
  static constexpr const char* name = "alias";

  static Tensor forward(const Tensor& x) { return detail::alias(x); }
  static TensorList backward(const Context& c) { return c.grad(); }
  static Tensor view_of(const Tensor& other) { return other; }
};

/// An indexing expression taken apart: a view of the tensor, and index tensors into that view.
class Subscript {
 public:
  Subscript(const char* op, const Tensor& tensor, std::span<const Index> indices)
      : op_(op), tensor_(tensor), view_(tensor) {
    int64_t used = 0;
    for (const Index& index : indices) used += dims_used(index);
    RETAPE_CHECK(used <= tensor.dim(), IndexError,
                 "{}: the indices use {} dims, but the tensor has shape {}", op, used,
                 tensor.shape());
    int64_t unused = tensor.dim() - used;
    for (const Index& index : indices) {
      const int64_t covered =
          index.kind() == Kind::ellipsis ? std::exchange(unused, 0) : dims_used(index);
      add(index, covered);
      tensor_dim_ += covered;
    }
  }

  bool is_view() const { return tensor_indices_.empty(); }

  Tensor read() {
    if (is_view()) return view_.is_same(tensor_) ? call(Alias(), tensor_) : view_;
    const Selection selection = arrange();
    return detail::take(selection, view_, InputList().add_all(positions_));
  }

  void write(const Tensor& given, bool accumulate) {
    const Tensor values = given.impl().is_number ? as_element(given) : given;
    if (is_view()) {
      write_view(fitted(values, view_.shape()), accumulate);
    } else if (values.numel() == 1 && !accumulate && has_only_a_mask()) {
      fill_masked(values.dim() == 0 ? values : values.view({}));
    } else {
      const Selection selection = arrange();
      InputList indices;
      indices.add_all(positions_);
      const Tensor source = values.dim() == 0 ? detail::as_element_of(op_, view_, values)
                                              : fitted(values, selection.shape_for(view_, indices));
      detail::put_(selection, view_, indices, source, accumulate);
    }
  }

 private:
  /// An index tensor or a mask, and the first dim that it applies to.
  struct TensorIndex {
    Tensor index;
    int64_t view_dim;
    int64_t tensor_dim;
  };

  /// As in PyTorch, a number too large for a 16-bit float is assigned as infinity.
  Tensor as_element(const Tensor& number) const {
    const Scalar value = number.item();
    const DType wide = detail::widened(view_.dtype());
    value.check_fits(op_, wide);
    // Copying it from the host would wait for a card, which a graph cannot record.
    const Tensor on_device =
        view_.device().is_cpu() ? number : full({}, value, {wide, view_.device()});
    return on_device.to(view_.dtype());
  }

  /// Without the leading dims of size 1 that the selection lacks.
  Tensor fitted(const Tensor& values, const Shape& selected) const {
    Tensor result = values;
    while (result.dim() > selected.size() && result.size(0) == 1) result = result.squeeze(0);
    RETAPE_CHECK(detail::broadcasts_to(result.shape(), selected), ShapeError,
                 "{}: values of shape {} do not broadcast to the selected shape {}", op_,
                 values.shape(), selected);
    return result;
  }

  void write_view(const Tensor& values, bool accumulate) const {
    if (accumulate) {
      view_.add_(values);
    } else if (values.dim() == 0) {
      view_.fill_(values);
    } else {
      view_.copy_(values);
    }
  }

  bool has_only_a_mask() const {
    return tensor_indices_.size() == 1 && is_mask(tensor_indices_[0].index);
  }

  // One pass that needs no count of the selected elements, so a card is never waited for.
  void fill_masked(const Tensor& value) const {
    Tensor mask = tensor_indices_[0].index;
    while (mask.dim() < view_.dim() - tensor_indices_[0].view_dim) mask = mask.unsqueeze(-1);
    view_.masked_fill_(mask.to(bool_), detail::as_element_of(op_, view_, value));
  }

  void add(const Index& index, int64_t covered) {
    switch (index.kind()) {
      case Kind::integer: add_integer(index.integer()); break;
      case Kind::slice: add_slice(index.slice()); break;
      case Kind::ellipsis: view_dim_ += covered; break;
      case Kind::new_axis: view_ = view_.unsqueeze(view_dim_++); break;
      case Kind::tensor: add_tensor(index.tensor()); break;
    }
  }

  void add_integer(int64_t index) {
    const int64_t size = view_.shape()[view_dim_];
    RETAPE_CHECK(index >= -size && index < size, IndexError,
                 "{}: index {} is out of range for dim {} of size {}", op_, index, tensor_dim_,
                 size);
    view_ = view_.select(view_dim_, index);
  }

  void add_slice(const Slice& slice) {
    if (slice.start || slice.stop || slice.step != 1) {
      view_ = view_.slice(view_dim_, slice.start, slice.stop, slice.step);
    }
    ++view_dim_;
  }

  void add_tensor(const Tensor& index) {
    RETAPE_CHECK(index.device().is_cpu() || index.device() == view_.device(), DeviceError,
                 "{}: the tensor is on {}, but an index is on {}", op_, view_.device(),
                 index.device());
    if (is_mask(index)) {
      add_mask(index);
    } else if (index.dim() == 0 && is_integer(index.dtype()) && !detail::is_batched(index)) {
      add_integer(index.item<int64_t>());
    } else {
      RETAPE_CHECK(index.dtype() == int64 || index.dtype() == int32, IndexError,
                   "{}: an index tensor must be int64, int32 or bool, got {}", op_, index.dtype());
      tensor_indices_.push_back({index.to(view_.device()), view_dim_++, tensor_dim_});
    }
  }

  void add_mask(const Tensor& mask) {
    if (mask.dim() == 0) {
      view_ = view_.unsqueeze(view_dim_);
      add_mask(mask.view(1));
      return;
    }
    RETAPE_CHECK(mask.shape() == view_.shape().sublist(view_dim_, view_dim_ + mask.dim()),
                 IndexError, "{}: a mask of shape {} does not match shape {} from dim {}", op_,
                 mask.shape(), tensor_.shape(), tensor_dim_);
    tensor_indices_.push_back({mask.to(view_.device()), view_dim_, tensor_dim_});
    view_dim_ += mask.dim();
  }

  /// Gives each indexed dim its positions: a mask stands for the coordinates at which it is true.
  void find_positions(Selection& selection) {
    for (const auto& [index, view_dim, tensor_dim] : tensor_indices_) {
      const std::vector<Tensor> columns = is_mask(index) ? where(index) : std::vector{index};
      for (int64_t d = 0; d < std::ssize(columns); ++d) {
        positions_.push_back(columns[d]);
        selection.indexed.push_back(view_dim + d);
        selection.reported.push_back(tensor_dim + d);
      }
    }
  }

  Shape common_shape() const try {
    Shape shape;
    for (const Tensor& index : positions_) {
      shape = detail::broadcast_shapes(op_, shape, index.shape());
    }
    return shape;
  } catch (const ShapeError& error) {
    throw IndexError(error.what());
  }

  // Builds the Selection. As in NumPy, the dims of the broadcast indices replace the indexed dims
  // if those are adjacent, and otherwise come first.
  Selection arrange() {
    Selection selection{
        .op = op_, .follows = {}, .indexed = {}, .wraps = true, .keeps_layout = true};
    find_positions(selection);
    const Dims& indexed = selection.indexed;
    for (int64_t d = 0; d < view_.dim(); ++d) {
      if (std::ranges::find(indexed, d) != indexed.end()) continue;
      selection.follows.push_back(d);
    }
    const bool neighbours = indexed.back() - indexed[0] < indexed.size();
    int64_t place = neighbours ? indexed[0] : 0;
    const int64_t trailing = selection.follows.size() - place;
    for (int64_t left = common_shape().size(); left > 0; --left) {
      selection.follows.insert(place++, Selection::by_index);
    }
    for (Tensor& index : positions_) {
      for (int64_t d = 0; d < trailing; ++d) index = index.unsqueeze(-1);
    }
    return selection;
  }

  const char* op_;
  const Tensor& tensor_;
  Tensor view_;
  // The dim that the next index applies to, in the user's tensor and in the view.
  int64_t tensor_dim_ = 0;
  int64_t view_dim_ = 0;
  detail::SmallVector<TensorIndex, 3> tensor_indices_;
  TensorList positions_;
};

/// Whether a temporary is a copy that indexing made, or a part of one, and no other handle refers
/// to it. A write to it would be lost.
bool is_temporary_copy(const Tensor& temporary) {
  const detail::TensorImpl& impl = temporary.impl();
  if (impl.indexed != Indexed::copy && impl.indexed != Indexed::part_of_copy) return false;
  return impl.use_count() == (impl.picked_by ? 2U : 1U);
}

[[noreturn]] void fail_to_write_copy() {
  detail::fail<IndexError>(
      "index: indexing by a tensor makes a copy, so this write would change nothing; give all the "
      "indices at once, in the statement that writes, as in t(mask, 0) = 1");
}

}  // namespace

Index::Index(const std::vector<int64_t>& positions)
    : Index(retape::tensor(positions, positions.size(), {.device = "cpu"})) {}

Tensor Tensor::index(const std::vector<Index>& indices) const {
  return Subscript("index", *this, indices).read();
}

Tensor Tensor::index_put(const std::vector<Index>& indices, const Operand& values,
                         const IndexPutOptions& options) const {
  Tensor result = clone();
  Subscript("index_put", result, indices).write(*values, options.accumulate);
  return result;
}

const Tensor& Tensor::index_put_(const std::vector<Index>& indices, const Operand& values,
                                 const IndexPutOptions& options) const {
  Subscript("index_put_", *this, indices).write(*values, options.accumulate);
  return *this;
}

Tensor::Tensor(const Tensor& source, const detail::IndexList& indices, bool source_is_temporary) {
  // This is tested before indexing, because the new view adds a reference to the source.
  const bool of_copy = source_is_temporary && is_temporary_copy(source);
  Subscript subscript("index", source, {indices.indices_.begin(), indices.indices_.end()});
  *this = subscript.read();
  if (of_copy) {
    impl_->indexed = Indexed::part_of_copy;
  } else if (subscript.is_view()) {
    impl_->indexed = Indexed::view;
  } else {
    impl_->indexed = Indexed::copy;
    impl_->picked_by = &indices;
    indices.source_ = source;
    indices.copy_ = *this;
    indices.result_ = this;
  }
}

bool detail::IndexList::write_through(const Tensor& result, const Tensor& values) {
  const IndexList* list = result.impl().picked_by;
  if (!list || list->result_ != &result) return false;
  Subscript("index_put_", list->source_, {list->indices_.begin(), list->indices_.end()})
      .write(values, false);
  return true;
}

const Tensor& detail::IndexList::write_back(const Tensor& result) {
  if (!write_through(result, result) && is_temporary_copy(result)) fail_to_write_copy();
  return result;  // NOLINT(bugprone-return-const-ref-from-parameter): as in-place methods do
}

// NOLINTBEGIN(misc-unconventional-assign-operator): these write, so there is nothing to chain
void Tensor::operator=(const Operand& values) && { std::move(*this) = *values; }

void Tensor::operator=(const Tensor& values) && {
  if (defined() && impl_->indexed == Indexed::view) {
    index_put_({}, values);
    return;
  }
  RETAPE_CHECK(defined() && impl_->indexed != Indexed::no, ValueError,
               "=: assigning to a temporary that does not come from indexing would change nothing; "
               "use copy_ or fill_ to write its elements, or set_grad or set_data to replace them");
  if (!detail::IndexList::write_through(*this, values)) fail_to_write_copy();
}
// NOLINTEND(misc-unconventional-assign-operator)

void detail::register_subscript_ops() { OpFamily("indexing").add<Alias>(); }

}  // namespace retape
