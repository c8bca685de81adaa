// Reductions, scans, and ops that sort.

#include "table.h"

namespace retape::python {
namespace {

using Axes = const MaybeDims&;

template <Tensor (Tensor::*Reduce)(const Dims&, const ReduceOptions&) const>
void bind_fold(const Table& table, std::string_view name) {
  table.both(
      fmt::format("{}(input, dim=None, keepdim, *, dtype)", name),
      [](In x, Axes dims, const ReduceOptions& options) { return (x.*Reduce)(dims, options); });
}

template <Tensor (Tensor::*Reduce)(const Dims&, const VarianceOptions&) const>
void bind_spread(const Table& table, std::string_view name) {
  table.both(fmt::format("{}(input, dim=None, *, correction=None, keepdim=False)", name),
             [](In x, Axes dims, MaybeFloat correction, bool keepdim) {
               return (x.*Reduce)(dims,
                                  {correction.value_or(VarianceOptions().correction), keepdim});
             });
  table.both(fmt::format("{}(input, dim=None, unbiased=True, keepdim=False)", name),
             [](In x, Axes dims, bool unbiased, bool keepdim) {
               return (x.*Reduce)(dims, {unbiased ? 1.0 : 0.0, keepdim});
             });
  table.both(fmt::format("{}(input, unbiased)", name),
             [](In x, bool unbiased) { return (x.*Reduce)({}, {unbiased ? 1.0 : 0.0}); });
}

template <Tensor (Tensor::*Reduce)(const Dims&, const KeepdimOptions&) const>
Tensor over_dims(In x, Axes dims, const KeepdimOptions& options) {
  return (x.*Reduce)(dims, options);
}

template <ValuesAndIndices (Tensor::*Pick)(int64_t, const KeepdimOptions&) const>
ValuesAndIndices along_dim(In x, int64_t dim, const KeepdimOptions& options) {
  return (x.*Pick)(dim, options);
}

// For all and any an empty list reduces nothing, so None must list every dim.
template <Tensor (Tensor::*Reduce)(const Dims&, const KeepdimOptions&) const>
void bind_logical(const Table& table, std::string_view name) {
  table.both(fmt::format("{}(input, dim, keepdim=False)", name),
             [](In x, const IntList& dims, bool keepdim) { return (x.*Reduce)(dims, {keepdim}); });
  table.both(fmt::format("{}(input, dim=None, keepdim=False)", name),
             [](In x, MaybeInt dim, bool keepdim) {
               if (dim) return (x.*Reduce)(*dim, {keepdim});
               Dims dims;
               for (int64_t d = 0; d < x.dim(); ++d) dims.push_back(d);
               return (x.*Reduce)(dims, {keepdim});
             });
}

void bind_folds(const Table& table) {
  bind_fold<&Tensor::sum>(table, "sum");
  bind_fold<&Tensor::mean>(table, "mean");
  bind_fold<&Tensor::prod>(table, "prod");
  bind_spread<&Tensor::var>(table, "var");
  bind_spread<&Tensor::std>(table, "std");
  bind_logical<&Tensor::all>(table, "all");
  bind_logical<&Tensor::any>(table, "any");
  table.method("sum_to_size(self, *size)",
               [](In x, const IntList& size) { return x.sum_to_size(size); });
  table.both("amax(input, dim=None, keepdim)", over_dims<&Tensor::amax>);
  table.both("amin(input, dim=None, keepdim)", over_dims<&Tensor::amin>);
  table.both("logsumexp(input, dim, keepdim)", over_dims<&Tensor::logsumexp>);
  table.both("count_nonzero(input, dim=None)",
             [](In x, Axes dims) { return x.count_nonzero(dims); });
  table.both("norm(input, p=None, dim=None, keepdim, dtype)",
             [](In x, MaybeFloat p, Axes dims, const ReduceOptions& options) {
               return x.norm(p.value_or(2), dims, options);
             });
  table.both("norm(input, p, dim=None, keepdim, dtype)",
             [](In x, std::string_view p, Axes dims, const ReduceOptions& options) {
               return x.norm(p, dims, options);
             });
}

void bind_extremes(const Table& table) {
  table.both("max(input)", [](In x) { return x.max(); });
  table.both("max(input, other)", [](In x, In other) { return x.max(other); });
  table.both("max(input, dim, keepdim) -> return_types.max", along_dim<&Tensor::max>);
  table.both("min(input)", [](In x) { return x.min(); });
  table.both("min(input, other)", [](In x, In other) { return x.min(other); });
  table.both("min(input, dim, keepdim) -> return_types.min", along_dim<&Tensor::min>);
  table.both("median(input)", [](In x) { return x.median(); });
  table.both("median(input, dim, keepdim) -> return_types.median", along_dim<&Tensor::median>);
  table.both("argmax(input, dim=None, keepdim)", &Tensor::argmax);
  table.both("argmin(input, dim=None, keepdim)", &Tensor::argmin);
}

void bind_scans(const Table& table) {
  table.both("cumsum(input, dim, *, dtype)", &Tensor::cumsum);
  table.both("cumprod(input, dim, *, dtype)", &Tensor::cumprod);
  table.both("softmax(input, dim, dtype)", &Tensor::softmax);
  table.both("log_softmax(input, dim, dtype)", &Tensor::log_softmax);
  table.method("cumsum_(self, dim, *, dtype)", &Tensor::cumsum_);
  table.method("cumprod_(self, dim, *, dtype)", &Tensor::cumprod_);
}

OneOrSeveral distinct(In x, const UniqueOptions& options) {
  const Unique found = x.unique(options);
  OneOrSeveral result = {{found.values}};
  if (options.return_inverse) result.tensors.push_back(found.inverse_indices);
  if (options.return_counts) result.tensors.push_back(found.counts);
  return result;
}

Tensor search(In sequence, Other values, bool out_int32, bool right, MaybeText side,
              const MaybeTensor& sorter) {
  if (side) {
    const bool after = position_of("searchsorted: side", *side, {"left", "right"}) == 1;
    RETAPE_CHECK(after || !right, ValueError, "searchsorted: side='left' contradicts right=True");
    right = after;
  }
  return searchsorted(sequence, values, {out_int32, right, sorter});
}

void bind_order(const Table& table) {
  table.both(
      "sort(input, dim=-1, descending=False, *, stable=None) -> return_types.sort",
      [](In x, int64_t dim, bool descending, MaybeBool) { return x.sort(dim, {descending}); });
  table.both(
      "argsort(input, dim=-1, descending=False, *, stable=None)",
      [](In x, int64_t dim, bool descending, MaybeBool) { return x.argsort(dim, {descending}); });
  table.both("topk(input, k, dim=-1, largest, sorted) -> return_types.topk", &Tensor::topk);
  table.both("unique(input, sorted, return_inverse, return_counts, dim)", distinct);
  table.both("bincount(input, weights=None, minlength)",
             [](In x, const MaybeTensor& weights, const BincountOptions& options) {
               return x.bincount(weights, options);
             });
  table.function(
      "searchsorted(sorted_sequence, input, *, out_int32=False, right=False, side=None, "
      "sorter=None)",
      search);
}

}  // namespace

void bind_reductions(const Table& table) {
  bind_folds(table);
  bind_extremes(table);
  bind_scans(table);
  bind_order(table);
}

}  // namespace retape::python
