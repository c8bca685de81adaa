// Ops that read by index along one dim, or in the flattened tensor.

#include <algorithm>

#include "composition.h"
#include "families.h"
#include "indexing/along_dim.h"
#include "retape/core/layout.h"
#include "retape/ops/check_values.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using detail::Selection;
using detail::with_a_dim;

struct IndexSelect : detail::Take {
  static constexpr const char* name = "index_select";
};

struct Gather : detail::Take {
  static constexpr const char* name = "gather";
};

struct TakeFlat : detail::Take {
  static constexpr const char* name = "take";
};

}  // namespace

Tensor Tensor::index_select(int64_t dim, const Tensor& index) const {
  constexpr const char* op = IndexSelect::name;
  const int64_t d = detail::wrap_dim(op, dim, this->dim());
  if (this->dim() == 0) {
    RETAPE_CHECK(index.numel() == 1, ShapeError, "{}: a 0-d tensor takes one index, got {}", op,
                 index.numel());
    return view(1).index_select(0, index).view({});
  }
  const Tensor positions = detail::slice_index(op, *this, d, index);
  return call(IndexSelect{{Selection::slices(op, this->dim(), d)}}, *this, positions);
}

Tensor Tensor::gather(int64_t dim, const Tensor& index) const {
  constexpr const char* op = Gather::name;
  const int64_t d = detail::wrap_dim(op, dim, this->dim());
  if (index.numel() == 0) return flatten().slice(0, 0, 0).clone().view(index.shape());
  if (index.dim() == 0) return gather(d, index.view(1)).view({});
  const Tensor base = with_a_dim(*this);
  detail::check_element_index(op, base, d, index);
  return call(Gather{{Selection::elements(op, index.dim(), d)}}, base, index);
}

Tensor Tensor::take_along_dim(const Tensor& indices, std::optional<int64_t> dim) const {
  const auto body = [=](const Tensor& x, const Tensor& index) -> Tensor {
    constexpr const char* op = "take_along_dim";
    RETAPE_CHECK(index.dtype() == int64, DTypeError, "{}: the indices must be int64, got {}", op,
                 index.dtype());
    if (!dim) return x.flatten().take_along_dim(index.flatten(), 0);
    RETAPE_CHECK(index.dim() == x.dim(), ShapeError,
                 "{}: indices of shape {} must have the rank of shape {}", op, index.shape(),
                 x.shape());
    const int64_t d = detail::wrap_dim(op, *dim, x.dim());
    if (x.dim() == 0) return x.take_along_dim(index).view({});

    Shape across = x.shape();
    across[d] = 1;
    Selection selection = Selection::slices(op, x.dim(), d);
    selection.wraps = true;
    across = detail::broadcast_shapes(op, across, index.shape());
    across[d] = x.size(d);
    return call(Gather{{selection}}, across == x.shape() ? x : x.expand(across), index);
  };
  return detail::composed<"take_along_dim">(body, *this, indices);
}

Tensor Tensor::take(const Tensor& index) const {
  detail::check_index_dtype(TakeFlat::name, index);
  Selection selection = Selection::slices(TakeFlat::name, 1, 0);
  selection.wraps = true;
  return call(TakeFlat{{selection}}, flatten(), index.flatten()).view_as(index);
}

std::vector<Tensor> unravel_index(const Tensor& indices, const Shape& shape) {
  RETAPE_CHECK(is_integer(indices.dtype()), DTypeError, "unravel_index: expected integers, got {}",
               indices.dtype());
  std::vector<Tensor> coordinates(shape.size());
  Tensor rest = indices.to(int64);
  for (int64_t d = shape.size() - 1; d >= 0; --d) {
    RETAPE_CHECK(shape[d] > 0 || (shape[d] == 0 && indices.numel() == 0), ValueError,
                 "unravel_index: the shape {} has no elements", shape);
    const Tensor above = rest.floor_divide(std::max<int64_t>(shape[d], 1));
    coordinates[d] = rest.sub(above, {.alpha = shape[d]});
    rest = above;
  }
  detail::check_values(rest == 0, "unravel_index: an index is out of range for the shape");
  return coordinates;
}

void detail::register_gather_ops() {
  OpFamily("indexing")
      .add<IndexSelect, Gather, TakeFlat>()
      .add_composites({"take_along_dim", "unravel_index"});
}

}  // namespace retape
