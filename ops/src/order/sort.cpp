// Sorting, and the ops that want only some places of the sorted order.

#include <limits>

#include "composition.h"
#include "families.h"
#include "reduction/fold.h"
#include "reduction/rows.h"
#include "retape/kernels/reduction.h"
#include "retape/ops/attributes.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "shapes_fit.h"

namespace retape {
namespace {

struct Argsort {
  static constexpr const char* name = "argsort";
  static constexpr bool no_derivative = true;
  int64_t dim;
  std::optional<int64_t> places;  ///< all, unless given
  kernels::SortOrder order;

  Tensor forward(const Tensor& x) const {
    const Tensor rows = detail::as_rows(x, dim);
    Shape shape = rows.shape();
    detail::check_shapes_fit(name, order.skipped + places.value_or(0) <= shape.back());
    shape.back() = places.value_or(shape.back());
    const Tensor positions = empty(shape, {.dtype = int64, .device = x.device()});
    if (positions.numel() > 0) kernels::argsort.on(x)(positions, rows, order);
    return detail::from_rows(positions, dim, x.dim());
  }
  TensorList batch(const BatchContext& b) const {
    const Tensor positions = call(Argsort{dim + 1, places, order}, b.aligned(0, 1));
    return b.sample(0).dim() > 0 ? positions : positions.squeeze(1);
  }
  void attributes(AttributeVisitor& a) const {
    a("dim", dim);
    a("descending", order.descending);
    a("skipped", order.skipped);
  }
};

/// The checked dim that an op sorts along, and its length.
struct SortDim {
  SortDim(const char* op, const Tensor& x, int64_t given)
      : dim(detail::wrap_dim(op, given, x.dim())), length(x.dim() == 0 ? 1 : x.size(dim)) {
    detail::check_ordered(op, x);
  }

  int64_t dim;
  int64_t length;
};

Tensor sorting_positions(const char* op, const Tensor& x, int64_t dim, bool descending) {
  const SortDim along(op, x, dim);
  return call(Argsort{along.dim, {}, {.descending = descending}}, x);
}

Tensor in_layout_of(const Tensor& x, const Tensor& result) {
  return x.is_contiguous() ? result : empty_like(x, {.dtype = result.dtype()}).copy_(result);
}

void check_not_bool(const char* op, const Tensor& x) {
  RETAPE_CHECK(x.dtype() != bool_, DTypeError, "{}: it is not defined for bool", op);
}

struct Median {
  static constexpr const char* name = "median";

  static Tensor forward(const Tensor& x) {
    if (x.numel() > 0) return x.flatten().median(0).values;
    detail::check_ordered(name, x);
    check_not_bool(name, x);
    RETAPE_CHECK(x.is_floating_point(), ShapeError,
                 "median: a tensor of shape {} has no element to choose, and {} has no NaN",
                 x.shape(), x.dtype());
    return x.new_full({}, std::numeric_limits<double>::quiet_NaN());
  }
  static void save(Saver& saver) {
    saver.input(0);
    saver.output();
  }
  static TensorList backward(const Context& c) {
    return detail::shared_among_ties(c.grad(), c.input(0), c.output());
  }
};

}  // namespace

Tensor Tensor::argsort(int64_t dim, const SortOptions& options) const {
  return in_layout_of(*this, sorting_positions("argsort", *this, dim, options.descending));
}

ValuesAndIndices Tensor::sort(int64_t dim, const SortOptions& options) const {
  const Tensor indices = sorting_positions("sort", *this, dim, options.descending);
  return {in_layout_of(*this, gather(dim, indices)), in_layout_of(*this, indices)};
}

ValuesAndIndices Tensor::topk(int64_t k, int64_t dim, const TopkOptions& options) const {
  const SortDim along("topk", *this, dim);
  check_not_bool("topk", *this);
  RETAPE_CHECK(k >= 0 && k <= along.length, ShapeError,
               "topk: k must be from 0 to {} for dim {} of shape {}, got {}", along.length,
               along.dim, shape(), k);
  const int64_t places = this->dim() == 0 ? 1 : k;
  const Tensor indices =
      call(Argsort{along.dim, places, {.descending = options.largest, .stable = false}}, *this);
  return {gather(dim, indices), indices};
}

ValuesAndIndices Tensor::kthvalue(int64_t k, int64_t dim, const KeepdimOptions& options) const {
  // As in PyTorch, a 0-d tensor is compared with nothing, and so may have any dtype.
  if (this->dim() == 0 && k == 1 && (dim == 0 || dim == -1)) {
    return {clone(), zeros_like(*this, {.dtype = int64})};
  }
  const SortDim along("kthvalue", *this, dim);
  check_not_bool("kthvalue", *this);
  RETAPE_CHECK(k >= 1 && k <= along.length, IndexError,
               "kthvalue: k must be from 1 to {} for dim {} of shape {}, got {}", along.length,
               along.dim, shape(), k);
  const Tensor indices = call(Argsort{along.dim, 1, {.skipped = k - 1}}, *this);
  const Tensor values = gather(dim, indices);
  if (options.keepdim) return {values, indices};
  return {values.squeeze(dim), indices.squeeze(dim)};
}

Tensor Tensor::median() const { return call(Median(), *this); }

ValuesAndIndices Tensor::median(int64_t dim, const KeepdimOptions& options) const {
  const auto body = [=](const Tensor& x) -> TensorList {
    const SortDim along("median", x, dim);
    check_not_bool("median", x);
    RETAPE_CHECK(along.length > 0, IndexError,
                 "median: dim {} of shape {} has no element to choose", along.dim, x.shape());
    Tensor indices = call(Argsort{along.dim, 1, {.skipped = (along.length - 1) / 2}}, x);
    if (x.is_floating_point()) {
      // A NaN anywhere is the median, and max finds the first one.
      const auto [top, position] = x.detach().max(dim, {.keepdim = true});
      indices = retape::where(top.isnan(), position, indices);
    }
    const Tensor values = x.gather(dim, indices);
    if (options.keepdim) return {values, indices};
    return {values.squeeze(dim), indices.squeeze(dim)};
  };
  const TensorList results = detail::composed<"median">(body, *this);
  return {results[0], results[1]};
}

void detail::register_sort_ops() {
  OpFamily("order").add<Argsort>().add_composites({"sort", "topk", "kthvalue"});
  OpFamily("reduction").add<Median>();
}

}  // namespace retape
