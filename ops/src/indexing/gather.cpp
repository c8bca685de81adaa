// Ops that read by index along one dim, and nonzero, which makes indices.

#include "families.h"
#include "indexing/selection.h"
#include "retape/kernels/indexing.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using detail::Selection;

struct Nonzero {
  static constexpr const char* name = "nonzero";
  static constexpr bool no_derivative = true;

  static Tensor forward(const Tensor& x) {
    if (x.numel() == 0) return empty({0, x.dim()}, {.dtype = int64, .device = x.device()});
    return kernels::nonzero.on(x)(x.to(bool_).contiguous());
  }
};

}  // namespace

Tensor Tensor::index_select(int64_t dim, const Tensor& index) const {
  const int64_t d = detail::wrap_dim("index_select", dim, this->dim());
  detail::check_index_dtype("index_select", index);
  RETAPE_CHECK(index.dim() <= 1, IndexError,
               "index_select: the index must have at most one dim, got shape {}", index.shape());
  if (this->dim() == 0) {
    RETAPE_CHECK(index.numel() == 1, ShapeError,
                 "index_select: a 0-d tensor takes one index, got {}", index.numel());
    return view(1).index_select(0, index).view({});
  }
  Shape spread = Shape::filled(this->dim() - d, 1);
  spread[0] = index.numel();
  const Tensor positions = index.view(spread);
  return detail::take(Selection::slices("index_select", shape(), d, index.numel()), *this,
                      InputList(positions));
}

Tensor Tensor::gather(int64_t dim, const Tensor& index) const {
  const int64_t d = detail::wrap_dim("gather", dim, this->dim());
  if (index.numel() == 0) return flatten().slice(0, 0, 0).clone().view(index.shape());
  detail::check_index_dtype("gather", index);
  if (this->dim() == 0) return view(1).gather(d, index);
  if (index.dim() == 0) return gather(d, index.view(1)).view({});
  bool fits = index.dim() == this->dim();
  for (int64_t i = 0; fits && i < index.dim(); ++i) fits = i == d || index.size(i) <= size(i);
  RETAPE_CHECK(fits, ShapeError,
               "gather: an index of shape {} must have the rank of shape {}, and exceed it in no "
               "dim but {}",
               index.shape(), shape(), d);
  return detail::take(Selection::elements("gather", index.shape(), d), *this, InputList(index));
}

Tensor Tensor::nonzero() const { return call(Nonzero(), *this); }

void detail::register_gather_ops() {
  OpFamily("indexing").add<Nonzero>().add_composites({"index_select", "gather"});
}

}  // namespace retape
