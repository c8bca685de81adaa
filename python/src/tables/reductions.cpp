// Reductions, scans, and ops that sort.

#include "table.h"

namespace retape::python {

template <>
const Choices choices<QuantileInterpolation> = {
    "quantile: interpolation", {"linear", "lower", "higher", "nearest", "midpoint"}};

namespace {

using Axes = const MaybeDims&;

template <Tensor (Tensor::*Reduce)(const Dims&, const ReduceOptions&) const>
void bind_fold(const Table& table, std::string_view name) {
  table.both(
      fmt::format("{}(input, dim=None, keepdim, *, dtype)", name),
      [](In x, Axes dims, const ReduceOptions& options) { return (x.*Reduce)(dims, options); });
}

// What also gives the mean is no method.
template <auto spread>
void bind_spread(const Table& table, std::string_view name) {
  const bool with_mean = name.ends_with("_mean");
  const auto bind = [&](std::string_view parameters, const Bindable& body) {
    const std::string signature = fmt::format("{}({})", name, parameters);
    with_mean ? table.function(signature + " -> tuple[Tensor, Tensor]", body)
              : table.both(signature, body);
  };
  bind("input, dim=None, *, correction=None, keepdim=False",
       [](In x, Axes dims, MaybeFloat correction, bool keepdim) {
         return spread(x, dims, {correction.value_or(VarianceOptions().correction), keepdim});
       });
  bind("input, dim=None, unbiased=True, keepdim=False",
       [](In x, Axes dims, bool unbiased, bool keepdim) {
         return spread(x, dims, {unbiased ? 1.0 : 0.0, keepdim});
       });
  bind("input, unbiased",
       [](In x, bool unbiased) { return spread(x, {}, {unbiased ? 1.0 : 0.0}); });
}

template <auto function>
Tensors spread_and_mean(In x, const Dims& dims, const VarianceOptions& options) {
  const auto [spread, mean] = function(x, dims, options);
  return {spread, mean};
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
  bind_fold<&Tensor::nansum>(table, "nansum");
  bind_fold<&Tensor::nanmean>(table, "nanmean");
  bind_spread<retape::var>(table, "var");
  bind_spread<retape::std>(table, "std");
  bind_spread<spread_and_mean<var_mean>>(table, "var_mean");
  bind_spread<spread_and_mean<std_mean>>(table, "std_mean");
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
  table.both("aminmax(input, *, dim=None, keepdim) -> return_types.aminmax",
             [](In x, MaybeInt dim, const KeepdimOptions& options) {
               const auto [low, high] = x.aminmax(dim, options);
               return Tensors{low, high};
             });
  table.both("argmax(input, dim=None, keepdim)", &Tensor::argmax);
  table.both("argmin(input, dim=None, keepdim)", &Tensor::argmin);
}

void bind_scans(const Table& table) {
  table.both("cumsum(input, dim, *, dtype)", &Tensor::cumsum);
  table.both("cumprod(input, dim, *, dtype)", &Tensor::cumprod);
  table.both("cummax(input, dim) -> return_types.cummax", &Tensor::cummax);
  table.both("cummin(input, dim) -> return_types.cummin", &Tensor::cummin);
  table.both("logcumsumexp(input, dim)", &Tensor::logcumsumexp);
  table.both("softmax(input, dim, dtype)", &Tensor::softmax);
  table.both("log_softmax(input, dim, dtype)", &Tensor::log_softmax);
  table.method("cumsum_(self, dim, *, dtype)", &Tensor::cumsum_);
  table.method("cumprod_(self, dim, *, dtype)", &Tensor::cumprod_);
}

template <Tensor (*Even)(In, const TrapezoidOptions&), Tensor (*AtPoints)(In, In, int64_t)>
void bind_integral(const Table& table, std::string_view name) {
  table.function(fmt::format("{}(y, *, dx, dim)", name), Even);
  table.function(fmt::format("{}(y, x, *, dim=-1)", name), AtPoints);
}

void bind_samples(const Table& table) {
  table.both("cov(input, *, correction, fweights, aweights)", cov);
  table.both("corrcoef(input)", corrcoef);
  table.both("dist(input, other, p=2)", &Tensor::dist);
  table.both("diff(input, n=1, dim=-1, prepend=None, append=None)",
             [](In x, int64_t n, int64_t dim, const MaybeTensor& prepend,
                const MaybeTensor& append) { return x.diff(n, dim, prepend, append); });
  bind_integral<trapezoid, trapezoid>(table, "trapezoid");
  bind_integral<cumulative_trapezoid, cumulative_trapezoid>(table, "cumulative_trapezoid");
}

OneOrSeveral wanted_of(const Unique& found) {
  OneOrSeveral result = {{found.values}};
  if (found.inverse_indices.defined()) result.tensors.push_back(found.inverse_indices);
  if (found.counts.defined()) result.tensors.push_back(found.counts);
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
  table.both("unique(input, sorted, return_inverse, return_counts, dim)",
             [](In x, const UniqueOptions& options) { return wanted_of(x.unique(options)); });
  table.both("unique_consecutive(input, return_inverse, return_counts, dim)",
             [](In x, const UniqueConsecutiveOptions& options) {
               return wanted_of(x.unique_consecutive(options));
             });
  table.both("kthvalue(input, k, dim=-1, keepdim) -> return_types.kthvalue", &Tensor::kthvalue);
  table.both("quantile(input, q, dim=None, keepdim, *, interpolation)", &Tensor::quantile);
  table.both("histc(input, bins=100, min=0, max=0)", &Tensor::histc);
  table.function("bucketize(input, boundaries, *, out_int32, right)", bucketize);
  table.function("isin(elements, test_elements, *, assume_unique, invert)", isin);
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
  bind_samples(table);
  bind_order(table);
}

}  // namespace retape::python
