// Ops that read by index along one dim.

#include "composition.h"
#include "families.h"
#include "indexing/along_dim.h"
#include "retape/core/layout.h"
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

void detail::register_gather_ops() {
  OpFamily("indexing").add<IndexSelect, Gather>().add_composites({"take_along_dim"});
}

}  // namespace retape
