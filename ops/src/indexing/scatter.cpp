// Ops that write by index along one dim.

#include "families.h"
#include "indexing/along_dim.h"
#include "retape/core/layout.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using detail::Selection;
using detail::with_a_dim;

struct Scatter : detail::Put {
  static constexpr const char* name = "scatter";
};

struct ScatterAdd : detail::Put {
  static constexpr const char* name = "scatter_add";
};

struct IndexAdd : detail::Put {
  static constexpr const char* name = "index_add";
};

void check_same_dtype(const char* op, const Tensor& x, const Tensor& source) {
  RETAPE_CHECK(source.dtype() == x.dtype(), DTypeError,
               "{}: the tensor is {}, but the source is {}; convert it with to()", op, x.dtype(),
               source.dtype());
}

/// The corner of `source` that the index covers.
Tensor covered(const char* op, Tensor source, const Tensor& index) {
  bool fits = index.dim() == source.dim();
  for (int64_t d = 0; fits && d < index.dim(); ++d) fits = index.size(d) <= source.size(d);
  RETAPE_CHECK(fits, ShapeError,
               "{}: an index of shape {} must have the rank of the source's shape {}, and exceed "
               "it in no dim",
               op, index.shape(), source.shape());
  for (int64_t d = 0; d < index.dim(); ++d) {
    if (index.size(d) < source.size(d)) source = source.slice(d, 0, index.size(d));
  }
  return source;
}

template <class Op>
void scatter_into(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source,
                  ScatterReduce reduce) {
  constexpr const char* op = Op::name;
  const int64_t d = detail::wrap_dim(op, dim, x.dim());
  const bool is_number = source.impl().is_number;
  if (!is_number) check_same_dtype(op, x, source);
  if (index.numel() == 0) return;
  const Tensor base = with_a_dim(x);
  const Tensor positions = with_a_dim(index);
  detail::check_element_index(op, base, d, positions);
  const Tensor values =
      is_number ? detail::as_element_of(op, x, source) : covered(op, with_a_dim(source), positions);
  call_in_place(Op{{Selection::elements(op, positions.dim(), d), reduce}}, base, values, positions);
}

Tensor scaled(const char* op, const Tensor& source, const Scalar& alpha) {
  if (alpha.equals(1)) return source;
  const Tensor element = detail::as_element_of(op, source, *Operand(alpha));
  // Floats are multiplied by the number itself, because `element` has been rounded to their dtype.
  return source.is_floating_point() ? source * alpha.to<double>() : source * element;
}

}  // namespace

Tensor Tensor::scatter(int64_t dim, const Tensor& index, const Operand& src,
                       const ScatterOptions& options) const {
  return clone(MemoryFormat::contiguous).scatter_(dim, index, src, options);
}

const Tensor& Tensor::scatter_(int64_t dim, const Tensor& index, const Operand& src,
                               const ScatterOptions& options) const {
  scatter_into<Scatter>(*this, dim, index, *src, options.reduce);
  return *this;
}

Tensor Tensor::scatter_add(int64_t dim, const Tensor& index, const Tensor& src) const {
  return clone(MemoryFormat::contiguous).scatter_add_(dim, index, src);
}

const Tensor& Tensor::scatter_add_(int64_t dim, const Tensor& index, const Tensor& src) const {
  scatter_into<ScatterAdd>(*this, dim, index, src, ScatterReduce::add);
  return *this;
}

Tensor Tensor::index_add(int64_t dim, const Tensor& index, const Tensor& source,
                         const AlphaOptions& options) const {
  return clone(MemoryFormat::contiguous).index_add_(dim, index, source, options);
}

const Tensor& Tensor::index_add_(int64_t dim, const Tensor& index, const Tensor& source,
                                 const AlphaOptions& options) const {
  constexpr const char* op = IndexAdd::name;
  const int64_t d = detail::wrap_dim(op, dim, this->dim());
  const Tensor base = with_a_dim(*this);
  const Tensor positions = detail::slice_index(op, base, d, index);
  check_same_dtype(op, *this, source);
  const Selection selection = Selection::slices(op, base.dim(), d);
  RETAPE_CHECK(source.dim() == this->dim() &&
                   with_a_dim(source).shape() == selection.shape_for(base, InputList(positions)),
               ShapeError,
               "{}: {} slices along dim {} of shape {} do not match a source of shape {}", op,
               index.numel(), d, shape(), source.shape());
  call_in_place(IndexAdd{{selection, ScatterReduce::add}}, base, scaled(op, source, options.alpha),
                positions);
  return *this;
}

void detail::register_scatter_ops() { OpFamily("indexing").add<Scatter, ScatterAdd, IndexAdd>(); }

}  // namespace retape
