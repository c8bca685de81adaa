#include <algorithm>

#include "table.h"

namespace retape::python {
namespace {

using Positions = const std::vector<MaybeTensor>&;

// Without index tensors the result is a view, which is quick whatever its size.
Tensor subscript(In x, const Indices& indices) {
  Work work;
  weigh(indices, work);
  if (std::ranges::find(indices, Index::Kind::tensor, &Index::kind) != indices.end()) work.add(x);
  const WithoutGil scope(work.is_long());
  return x.index(indices);
}

Indices indices_of(Positions positions) {
  Indices indices;
  for (const Tensor& tensor : positions) {
    indices.push_back(tensor.defined() ? Index(tensor) : Index(Slice()));
  }
  return indices;
}

ScatterOptions combining(MaybeText reduce) {
  return {optional_choice<ScatterReduce>("scatter: reduce", reduce, {"add", "multiply"})};
}

Tensor scatter_fresh(In x, int64_t dim, In index, Other source, MaybeText reduce) {
  return x.scatter(dim, index, source, combining(reduce));
}

In scatter_in_place(In x, int64_t dim, In index, Other source, MaybeText reduce) {
  return x.scatter_(dim, index, source, combining(reduce));
}

// PyTorch also takes "max" and "min".
Reduce reduce_named(std::string_view name) {
  if (name == "max") return Reduce::amax;
  if (name == "min") return Reduce::amin;
  return static_cast<Reduce>(position_of("reduce", name, {"sum", "prod", "mean", "amax", "amin"}));
}

template <auto method>
decltype(auto) reducing(In x, int64_t dim, In index, In source, std::string_view reduce,
                        const IncludeSelfOptions& options) {
  return (x.*method)(dim, index, source, reduce_named(reduce), options);
}

// In PyTorch `x[False] = value` does nothing, whatever the value's shape.
bool is_just_false(const Indices& indices) {
  if (indices.size() != 1 || indices[0].kind() != Index::Kind::tensor) return false;
  const Tensor& flag = indices[0].tensor();
  return flag.dim() == 0 && flag.dtype() == bool_ && !flag.item<bool>();
}

}  // namespace

void bind_indexing(const Table& table) {
  table.holding_gil().method("__getitem__(self, index)", subscript);
  table.method("__setitem__(self, index, value)", [](In x, const Indices& indices, Other value) {
    if (!is_just_false(indices)) x.index_put_(indices, value);
  });
  table.both("index_put(input, indices, values, accumulate)",
             [](In x, Positions positions, In values, const IndexPutOptions& options) {
               return x.index_put(indices_of(positions), values, options);
             });
  table.both("index_put_(input, indices, values, accumulate)",
             [](In x, Positions positions, In values, const IndexPutOptions& options) -> In {
               return x.index_put_(indices_of(positions), values, options);
             });
  table.both("index_select(input, dim, index)", &Tensor::index_select);
  table.both("index_add(input, dim, index, source, *, alpha)", &Tensor::index_add);
  table.method("index_add_(self, dim, index, source, *, alpha)", &Tensor::index_add_);
  table.both("gather(input, dim, index, *, sparse_grad=False)",
             [](In x, int64_t dim, In index, Literal<false>) { return x.gather(dim, index); });
  table.both("take_along_dim(input, indices, dim=None)", &Tensor::take_along_dim);
  table.both("scatter(input, dim, index, src, *, reduce=None)", scatter_fresh);
  table.both("scatter(input, dim, index, *, value, reduce=None)", scatter_fresh);
  table.method("scatter_(self, dim, index, src, *, reduce=None)", scatter_in_place);
  table.method("scatter_(self, dim, index, *, value, reduce=None)", scatter_in_place);
  table.both("scatter_add(input, dim, index, src)", &Tensor::scatter_add);
  table.method("scatter_add_(self, dim, index, src)", &Tensor::scatter_add_);
  table.both("scatter_reduce(input, dim, index, src, reduce, *, include_self)",
             reducing<&Tensor::scatter_reduce>);
  table.method("scatter_reduce_(self, dim, index, src, reduce, *, include_self)",
               reducing<&Tensor::scatter_reduce_>);
  table.both("index_reduce(input, dim, index, source, reduce, *, include_self)",
             reducing<&Tensor::index_reduce>);
  table.method("index_reduce_(self, dim, index, source, reduce, *, include_self)",
               reducing<&Tensor::index_reduce_>);
  table.both("index_fill(input, dim, index, value)", &Tensor::index_fill);
  table.method("index_fill_(self, dim, index, value)", &Tensor::index_fill_);
  table.both("index_copy(input, dim, index, source)", &Tensor::index_copy);
  table.method("index_copy_(self, dim, index, source)", &Tensor::index_copy_);
  table.both("take(input, index)", &Tensor::take);
  table.function("unravel_index(indices, shape)", unravel_index);
  table.both("select_scatter(input, src, dim, index)", &Tensor::select_scatter);
  table.both("slice_scatter(input, src, dim=0, start=None, end=None, step=1)",
             &Tensor::slice_scatter);
  table.both("diagonal_scatter(input, src, offset=0, dim1=0, dim2=1)", &Tensor::diagonal_scatter);
  table.method("fill_diagonal_(self, fill_value, wrap=False)", &Tensor::fill_diagonal_);
  table.both("masked_scatter(input, mask, source)", &Tensor::masked_scatter);
  table.method("masked_scatter_(self, mask, source)", &Tensor::masked_scatter_);
  table.both("masked_fill(input, mask, value)", &Tensor::masked_fill);
  table.method("masked_fill_(self, mask, value)", &Tensor::masked_fill_);
  table.both("masked_select(input, mask)", &Tensor::masked_select);
  table.both("nonzero(input, *, as_tuple=False)", [](In x, Literal<false>) { return x.nonzero(); });
  table.both("nonzero(input, *, as_tuple)", [](In x, Literal<true>) { return where(x); });
  table.both("argwhere(input)", &Tensor::nonzero);
}

}  // namespace retape::python
