#include "table.h"

namespace retape::python {
namespace {

using Ints = const IntList&;

template <Tensor (Tensor::*Op)(const Shape&) const>
Tensor listed(In x, Ints values) {
  return (x.*Op)(values);
}

template <Tensor (*One)(In), Tensors (*Several)(const Tensors&)>
void bind_atleast(const Table& table, const char* name) {
  table.function(fmt::format("{}(input)", name), One);
  table.function(fmt::format("{}(*tensors=())", name), Several);
}

void bind_views(const Table& table) {
  table.method("view(self, *size)", listed<&Tensor::view>);
  table.method("view_as(self, other)", &Tensor::view_as);
  table.both("unflatten(input, dim, sizes)",
             [](In x, int64_t dim, Ints sizes) { return x.unflatten(dim, sizes); });
  table.both("squeeze(input)", [](In x) { return x.squeeze(); });
  table.both("squeeze(input, dim)", [](In x, const Dims& dims) { return x.squeeze(dims); });
  table.method("squeeze(self, *dim)", listed<&Tensor::squeeze>);
  table.method("squeeze_(self)", [](In x) -> In { return x.squeeze_(); });
  table.method("squeeze_(self, dim)",
               [](In x, const Dims& dims) -> In { return x.squeeze_(dims); });
  table.both("unsqueeze(input, dim)", &Tensor::unsqueeze);
  table.method("unsqueeze_(self, dim)", &Tensor::unsqueeze_);
  bind_atleast<atleast_1d, atleast_1d>(table, "atleast_1d");
  bind_atleast<atleast_2d, atleast_2d>(table, "atleast_2d");
  bind_atleast<atleast_3d, atleast_3d>(table, "atleast_3d");

  table.function("permute(input, dims)", listed<&Tensor::permute>);
  table.method("permute(self, *dims)", listed<&Tensor::permute>);
  table.both("movedim(input, source, destination)", &Tensor::movedim);
  table.both("transpose(input, dim0, dim1)", &Tensor::transpose);
  table.method("transpose_(self, dim0, dim1)", &Tensor::transpose_);
  table.both("t(input)", &Tensor::t);
  table.method("t_(self)", &Tensor::t_);
  table.property("T", &Tensor::T);
  table.property("mT", &Tensor::mT);

  table.method("expand(self, *size)", listed<&Tensor::expand>);
  table.method("expand_as(self, other)", &Tensor::expand_as);
  table.function("broadcast_to(input, size)", listed<&Tensor::broadcast_to>);
  table.method("broadcast_to(self, *size)", listed<&Tensor::broadcast_to>);
  table.function("broadcast_tensors(*tensors=())", broadcast_tensors);
  table.function(
      "meshgrid(*tensors, indexing=None)", [](const Tensors& tensors, MaybeText indexing) {
        const int order = position_of("meshgrid: indexing", indexing.value_or("ij"), {"ij", "xy"});
        return meshgrid(tensors, {static_cast<GridIndexing>(order)});
      });

  table.both("select(input, dim, index)", &Tensor::select);
  table.method("slice(self, dim=0, start=None, end=None, step=1)", &Tensor::slice);
  table.both("narrow(input, dim, start, length)", [](In x, int64_t dim, In start, int64_t length) {
    RETAPE_CHECK(start.dim() == 0 && is_integer(start.dtype()), ValueError,
                 "narrow: the start must be one integer, got {} of shape {}", start.dtype(),
                 start.shape());
    return x.narrow(dim, start.item<int64_t>(), length);
  });
  table.both("narrow(input, dim, start, length)", &Tensor::narrow);
  table.both("diagonal(input, offset=0, dim1=0, dim2=1)", &Tensor::diagonal);
  table.method("unfold(self, dimension, size, step)", &Tensor::unfold);
  table.both("as_strided(input, size, stride, storage_offset=None)", &Tensor::as_strided);
  table.both("as_strided_(input, size, stride, storage_offset=None)", &Tensor::as_strided_);
  table.function("view_as_real(input)", &Tensor::view_as_real);
  table.function("view_as_complex(input)", &Tensor::view_as_complex);
}

void bind_pieces(const Table& table) {
  const auto evenly = [](In x, int64_t size, int64_t dim) { return x.split(size, dim); };
  const auto by_sizes = [](In x, Ints sizes, int64_t dim) { return x.split(sizes, dim); };
  table.function("split(tensor, split_size_or_sections, dim=0)", by_sizes);
  table.function("split(tensor, split_size_or_sections, dim=0)", evenly);
  table.method("split(self, split_size, dim=0)", by_sizes);
  table.method("split(self, split_size, dim=0)", evenly);
  table.both("split_with_sizes(input, split_sizes, dim=0)", by_sizes);
  table.both("tensor_split(input, tensor_indices_or_sections, dim=0)",
             [](In x, In given, int64_t dim) { return tensor_split(x, given, dim); });
  table.both("tensor_split(input, indices, dim=0)",
             [](In x, Ints indices, int64_t dim) { return x.tensor_split(indices, dim); });
  table.both("tensor_split(input, sections, dim=0)",
             [](In x, int64_t sections, int64_t dim) { return x.tensor_split(sections, dim); });
  table.both("chunk(input, chunks, dim=0)", &Tensor::chunk);
  table.both("unbind(input, dim=0)", &Tensor::unbind);
}

// Views where the strides and the dtype allow, and otherwise copies.
void bind_reshapes(const Table& table) {
  table.function("reshape(input, shape)", listed<&Tensor::reshape>);
  table.method("reshape(self, *shape)", listed<&Tensor::reshape>);
  table.method("reshape_as(self, other)", &Tensor::reshape_as);
  table.both("flatten(input, start_dim=0, end_dim=-1)", &Tensor::flatten);
  table.both("ravel(input)", [](In x) { return x.contiguous().view(-1); });
  table.property("H", [](In x) { return x.t().conj(); });
  table.property("mH", [](In x) { return x.mT().conj(); });
}

void bind_copies(const Table& table) {
  table.function("cat(tensors, dim=0)", cat);
  table.function("stack(tensors, dim=0)", stack);
  table.function("hstack(tensors)", hstack);
  table.function("vstack(tensors)", vstack);
  table.function("dstack(tensors)", dstack);
  table.function("column_stack(tensors)", column_stack);
  table.function("block_diag(*tensors=())", long_running(block_diag));
  table.function("cartesian_prod(*tensors)", long_running(cartesian_prod));
  table.method("repeat(self, *repeats)", listed<&Tensor::repeat>);
  table.function("tile(input, dims)", listed<&Tensor::tile>);
  table.method("tile(self, *dims)", listed<&Tensor::tile>);
  table.both("repeat_interleave(input, repeats, dim=None, *, output_size=None)",
             long_running([](In x, Other repeats, MaybeInt dim, MaybeInt size) {
               return x.repeat_interleave(repeats, dim, {size});
             }));
  table.function(
      "repeat_interleave(repeats, *, output_size=None)",
      long_running([](In repeats, MaybeInt size) {
        return arange(repeats.numel(), repeats.options()).repeat_interleave(repeats, {}, {size});
      }));
  table.function("flip(input, dims)", listed<&Tensor::flip>);
  table.method("flip(self, *dims)", listed<&Tensor::flip>);
  table.both("fliplr(input)", &Tensor::fliplr);
  table.both("flipud(input)", &Tensor::flipud);
  table.both("rot90(input, k=1, dims=(0,1))",
             [](In x, int64_t k, Ints dims) { return x.rot90(k, dims); });
  table.both("roll(input, shifts, dims=None)",
             [](In x, const Shape& shifts, const MaybeDims& dims) { return x.roll(shifts, dims); });
  table.both("tril(input, diagonal=0)", &Tensor::tril);
  table.both("triu(input, diagonal=0)", &Tensor::triu);
  table.method("tril_(self, diagonal=0)", &Tensor::tril_);
  table.method("triu_(self, diagonal=0)", &Tensor::triu_);
  table.both("diag(input, diagonal=0)", &Tensor::diag);
  table.both("diagflat(input, offset=0)", long_running(&Tensor::diagflat));
}

}  // namespace

void bind_shaping(const Table& table) {
  bind_views(table.holding_gil());
  bind_pieces(table.holding_gil());
  bind_reshapes(table);
  bind_copies(table);
}

}  // namespace retape::python
