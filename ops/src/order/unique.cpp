// Finding and counting equal elements.

#include <algorithm>

#include "families.h"
#include "reduction/rows.h"
#include "retape/core/layout.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

/// The runs of equal elements in rows once they are sorted. Each NaN is a run of its own.
struct Runs {
  explicit Runs(const Tensor& rows) {
    const auto [sorted, positions] = rows.contiguous().sort();
    order = positions;
    starts_run = ones_like(sorted, {.dtype = bool_});
    starts_run.slice(-1, 1).copy_(sorted.slice(-1, 1) != sorted.slice(-1, 0, -1));
  }

  /// The number of each element's run, in the order that the rows had.
  Tensor ranks() const { return empty_like(order).scatter_(-1, order, starts_run.cumsum(-1) - 1); }

  Tensor order;
  Tensor starts_run;
};

/// One number for each column of a matrix, which compares as the column does from the top down.
/// Rows are replaced by their ranks and joined in pairs, until one is left.
Tensor column_keys(Tensor matrix) {
  while (matrix.size(0) > 1) {
    const Tensor ranks = Runs(matrix).ranks();
    matrix = ranks.slice(0, 0, {}, 2) * ranks.size(1);
    matrix.slice(0, 0, ranks.size(0) / 2).add_(ranks.slice(0, 1, {}, 2));
  }
  return matrix.select(0, 0);
}

/// A matrix with a column for each slice along `dim`.
Tensor slices_as_columns(const char* op, const Tensor& x, int64_t dim) {
  RETAPE_CHECK(x.dim() > 0, IndexError, "{}: a 0-d tensor has no dim {}", op, dim);
  const int64_t d = detail::wrap_dim(op, dim, x.dim());
  RETAPE_CHECK(std::ranges::count(x.shape(), 0) == int{x.size(d) == 0}, ShapeError,
               "{}: the slices along dim {} of shape {} are empty", op, d, x.shape());
  return x.movedim(d, -1).reshape({x.numel() == 0 ? 1 : -1, x.size(d)});
}

/// Gives the values, then whichever of the inverse and the counts are wanted.
struct UniqueOp {
  static constexpr const char* name = "unique";
  static constexpr bool no_derivative = true;
  static constexpr Batching batching = Batching::impossible;
  UniqueOptions options;

  TensorList forward(const Tensor& x) const {
    detail::check_ordered(name, x);
    const Tensor source = options.dim ? x : x.flatten();
    const Runs runs(options.dim ? column_keys(slices_as_columns(name, x, *options.dim)) : source);
    const Tensor starts = runs.starts_run.nonzero().flatten();
    const int64_t dim = options.dim.value_or(0);
    TensorList results =
        source.movedim(dim, 0).index_select(0, runs.order.index_select(0, starts)).movedim(0, dim);
    if (options.return_inverse) {
      results.push_back(options.dim ? runs.ranks() : runs.ranks().view(x.shape()));
    }
    if (options.return_counts) {
      results.push_back(starts.diff(1, 0, {}, starts.new_full(1, runs.order.numel())));
    }
    return results;
  }
};

/// Likewise, without sorting.
struct UniqueConsecutive {
  static constexpr const char* name = "unique_consecutive";
  static constexpr bool no_derivative = true;
  static constexpr Batching batching = Batching::impossible;
  UniqueConsecutiveOptions options;

  TensorList forward(const Tensor& x) const {
    detail::check_ordered(name, x);
    const Tensor source = options.dim ? x : x.flatten();
    const Tensor items = options.dim ? slices_as_columns(name, x, *options.dim) : source;
    const Tensor differs = items.slice(-1, 1) != items.slice(-1, 0, -1);
    // One flag more than there are items marks the end of the last run.
    const Tensor is_bound = differs.new_ones(items.size(-1) + 1);
    is_bound.slice(0, 1, -1).copy_(options.dim ? differs.any(0) : differs);
    const Tensor bounds = is_bound.nonzero().flatten();
    TensorList results = source.index_select(options.dim.value_or(0), bounds.slice(0, 0, -1));
    if (options.return_inverse) {
      is_bound.slice(0, 0, 1).zero_();
      const Tensor inverse = is_bound.slice(0, 0, -1).cumsum(0);
      results.push_back(options.dim ? inverse : inverse.view(x.shape()));
    }
    if (options.return_counts) results.push_back(bounds.diff());
    return results;
  }
};

struct Bincount {
  static constexpr const char* name = "bincount";
  static constexpr bool no_derivative = true;
  static constexpr unsigned optional_inputs = 0b10;
  static constexpr Batching batching = Batching::impossible;
  int64_t minlength;

  Tensor forward(const Tensor& x, const Tensor& weights) const {
    RETAPE_CHECK(is_integer(x.dtype()), DTypeError, "bincount: expected integers, got {}",
                 x.dtype());
    RETAPE_CHECK(x.dim() == 1, ShapeError, "bincount: expected one dim, got shape {}", x.shape());
    RETAPE_CHECK(!weights.defined() || weights.shape() == x.shape(), ShapeError,
                 "bincount: the weights must have the input's shape {}, got {}", x.shape(),
                 weights.shape());
    RETAPE_CHECK(minlength >= 0, ShapeError, "bincount: minlength cannot be negative, got {}",
                 minlength);
    const Tensor bins = x.to(int64);
    if (x.numel() == 0) return bins.new_zeros(minlength);
    const auto lowest = x.min().item<int64_t>();
    const auto highest = x.max().item<int64_t>();
    RETAPE_CHECK(lowest >= 0 && highest < INT64_MAX, ShapeError,
                 "bincount: there is no bin for the element {}", lowest < 0 ? lowest : highest);
    const Tensor amounts = weights.defined()
                               ? weights.to(weights.dtype() == float32 ? float32 : float64)
                               : bins.new_ones({}).expand(x.shape());
    return amounts.new_zeros(std::max(highest + 1, minlength)).scatter_add_(0, bins, amounts);
  }
};

}  // namespace

Unique Tensor::unique(const UniqueOptions& options) const {
  const TensorList results = call_all(UniqueOp{options}, InputList(*this));
  return {results[0], options.return_inverse ? results[1] : Tensor(),
          options.return_counts ? results.back() : Tensor()};
}

Unique Tensor::unique_consecutive(const UniqueConsecutiveOptions& options) const {
  const TensorList results = call_all(UniqueConsecutive{options}, InputList(*this));
  return {results[0], options.return_inverse ? results[1] : Tensor(),
          options.return_counts ? results.back() : Tensor()};
}

Tensor Tensor::bincount(const Tensor& weights, const BincountOptions& options) const {
  return call(Bincount{options.minlength}, *this, weights);
}

void detail::register_unique_ops() {
  OpFamily("order").add<UniqueOp, UniqueConsecutive, Bincount>();
}

}  // namespace retape
