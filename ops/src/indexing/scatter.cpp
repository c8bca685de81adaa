// Ops that write by index along one dim.

#include "families.h"
#include "indexing/along_dim.h"
#include "indexing/put_reduced.h"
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

struct IndexCopy : detail::Put {
  static constexpr const char* name = "index_copy";
};

struct IndexFill : detail::Put {
  static constexpr const char* name = "index_fill";
};

struct IndexReduce : detail::PutReduced {
  static constexpr const char* name = "index_reduce";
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

/// The checked operands of a write. They are undefined if there is nothing to write.
struct Placement {
  Selection selection = {};
  Tensor base = {};
  Tensor values = {};
  Tensor positions = {};

  template <class Op>
  void write(const Op& op) const {
    if (base.defined()) call_in_place(op, base, values, positions);
  }
};

Placement place_elements(const char* op, const Tensor& x, int64_t dim, const Tensor& index,
                         const Tensor& source) {
  const int64_t d = detail::wrap_dim(op, dim, x.dim());
  const bool is_number = source.impl().is_number;
  if (!is_number) check_same_dtype(op, x, source);
  if (index.numel() == 0) return {};
  const Tensor base = with_a_dim(x);
  const Tensor positions = with_a_dim(index);
  detail::check_element_index(op, base, d, positions);
  const Tensor values =
      is_number ? detail::as_element_of(op, x, source) : covered(op, with_a_dim(source), positions);
  return {Selection::elements(op, positions.dim(), d), base, values, positions};
}

Placement place_slices(const char* op, const Tensor& x, int64_t dim, const Tensor& index,
                       const Tensor& source) {
  const int64_t d = detail::wrap_dim(op, dim, x.dim());
  const Tensor base = with_a_dim(x);
  const Tensor positions = detail::slice_index(op, base, d, index);
  check_same_dtype(op, x, source);
  const Selection selection = Selection::slices(op, base.dim(), d);
  RETAPE_CHECK(source.dim() == x.dim() &&
                   with_a_dim(source).shape() == selection.shape_for(base, InputList(positions)),
               ShapeError,
               "{}: {} slices along dim {} of shape {} do not match a source of shape {}", op,
               index.numel(), d, x.shape(), source.shape());
  return {selection, base, source, positions};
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
  const Placement place = place_elements(Scatter::name, *this, dim, index, *src);
  place.write(Scatter{{place.selection, options.reduce}});
  return *this;
}

Tensor Tensor::scatter_add(int64_t dim, const Tensor& index, const Tensor& src) const {
  return clone(MemoryFormat::contiguous).scatter_add_(dim, index, src);
}

const Tensor& Tensor::scatter_add_(int64_t dim, const Tensor& index, const Tensor& src) const {
  const Placement place = place_elements(ScatterAdd::name, *this, dim, index, src);
  place.write(ScatterAdd{{place.selection, ScatterReduce::add}});
  return *this;
}

Tensor Tensor::index_add(int64_t dim, const Tensor& index, const Tensor& source,
                         const AlphaOptions& options) const {
  return clone(MemoryFormat::contiguous).index_add_(dim, index, source, options);
}

const Tensor& Tensor::index_add_(int64_t dim, const Tensor& index, const Tensor& source,
                                 const AlphaOptions& options) const {
  Placement place = place_slices(IndexAdd::name, *this, dim, index, source);
  place.values = scaled(IndexAdd::name, source, options.alpha);
  place.write(IndexAdd{{place.selection, ScatterReduce::add}});
  return *this;
}

Tensor Tensor::scatter_reduce(int64_t dim, const Tensor& index, const Tensor& src, Reduce reduce,
                              const IncludeSelfOptions& options) const {
  return clone(MemoryFormat::contiguous).scatter_reduce_(dim, index, src, reduce, options);
}

const Tensor& Tensor::scatter_reduce_(int64_t dim, const Tensor& index, const Tensor& src,
                                      Reduce reduce, const IncludeSelfOptions& options) const {
  const Placement place = place_elements(detail::PutReduced::name, *this, dim, index, src);
  place.write(detail::PutReduced{place.selection, reduce, options.include_self});
  return *this;
}

Tensor Tensor::index_reduce(int64_t dim, const Tensor& index, const Tensor& source, Reduce reduce,
                            const IncludeSelfOptions& options) const {
  return clone(MemoryFormat::contiguous).index_reduce_(dim, index, source, reduce, options);
}

const Tensor& Tensor::index_reduce_(int64_t dim, const Tensor& index, const Tensor& source,
                                    Reduce reduce, const IncludeSelfOptions& options) const {
  const Placement place = place_slices(IndexReduce::name, *this, dim, index, source);
  place.write(IndexReduce{{place.selection, reduce, options.include_self}});
  return *this;
}

Tensor Tensor::index_copy(int64_t dim, const Tensor& index, const Tensor& source) const {
  return clone(MemoryFormat::contiguous).index_copy_(dim, index, source);
}

const Tensor& Tensor::index_copy_(int64_t dim, const Tensor& index, const Tensor& source) const {
  const Placement place =
      place_slices(IndexCopy::name, with_a_dim(*this), dim, index, with_a_dim(source));
  place.write(IndexCopy{{place.selection, ScatterReduce::none}});
  return *this;
}

Tensor Tensor::index_fill(int64_t dim, const Tensor& index, const Operand& value) const {
  return clone().index_fill_(dim, index, value);
}

const Tensor& Tensor::index_fill_(int64_t dim, const Tensor& index, const Operand& value) const {
  constexpr const char* op = IndexFill::name;
  const int64_t d = detail::wrap_dim(op, dim, this->dim());
  const Tensor base = with_a_dim(*this);
  const Tensor positions = detail::slice_index(op, base, d, index);
  const Tensor element = detail::as_element_of(op, *this, *value);
  IndexFill fill{{Selection::slices(op, base.dim(), d), ScatterReduce::none}};
  fill.selection.wraps = true;
  if (value->impl().is_number || !is_inexact(dtype())) {
    call_in_place(fill, base, element, positions);
  } else {
    // Through a mask, the value's gradient counts a slice once however often it is named.
    const Tensor mask = zeros_like(base, {.dtype = bool_});
    base.masked_fill_(call_in_place(fill, mask, mask.new_ones({}), positions), element);
  }
  return *this;
}

void detail::register_scatter_ops() {
  OpFamily("indexing")
      .add<Scatter, ScatterAdd, PutReduced, IndexAdd, IndexReduce, IndexCopy, IndexFill>();
}

}  // namespace retape
