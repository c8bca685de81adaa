#include "families.h"
#include "retape/core/promotion.h"
#include "retape/kernels/reduction.h"
#include "retape/ops/check_values.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

Shape leading(const Tensor& x) { return x.shape().sublist(0, x.dim() - 1); }

Tensor sorted_by(const Tensor& sorter, const Tensor& sequence) {
  RETAPE_CHECK(sorter.dtype() == int64, DTypeError,
               "searchsorted: the sorter must be int64, got {}", sorter.dtype());
  RETAPE_CHECK(sorter.shape() == sequence.shape(), ShapeError,
               "searchsorted: the sorter must have the sequence's shape {}, got {}",
               sequence.shape(), sorter.shape());
  const int64_t length = sequence.size(-1);
  const Tensor fits = (sorter >= 0) & (sorter < length);
  detail::check_values(fits, "searchsorted: the sorter holds an index that is out of range", [&] {
    detail::fail<ShapeError>("searchsorted: the sorter must hold indices from 0 to {}", length - 1);
  });
  return sequence.gather(-1, sorter);
}

struct Searchsorted {
  static constexpr const char* name = "searchsorted";
  static constexpr bool no_derivative = true;
  static constexpr unsigned optional_inputs = 0b100;
  bool right;

  Tensor forward(const Tensor& sequence, const Tensor& values, const Tensor& sorter) const {
    RETAPE_CHECK(sequence.dim() == 1 || (sequence.dim() > 1 && values.dim() == sequence.dim() &&
                                         leading(values) == leading(sequence)),
                 ShapeError,
                 "searchsorted: the sequence must have one dim, or differ from the values only in "
                 "its last, got {} and {}",
                 sequence.shape(), values.shape());
    const Tensor rows = sorter.defined() ? sorted_by(sorter, sequence) : sequence.contiguous();
    Tensor positions = zeros(values.shape(), {.dtype = int64, .device = values.device()});
    if (values.numel() > 0 && rows.numel() > 0) {
      const Tensor wanted = (rows.dim() == 1 ? values.flatten() : values).contiguous();
      kernels::search_sorted.on(rows)(positions.view(wanted.shape()), rows, wanted, right);
    }
    return positions;
  }
  TensorList batch(const BatchContext& b) const {
    const Tensor values = b.batched(1);
    if (b.sample(0).dim() == 0) return {};
    if (b.sample(0).dim() > 1) return call(*this, b.batched(0), values, b.batched(2));
    if (!b.is_batched(0) && !b.is_batched(2)) return call(*this, b.input(0), values, b.input(2));
    const Tensor rows = values.reshape({b.size(), b.sample(1).numel()});
    return call(*this, b.batched(0), rows, b.batched(2)).view(values.shape());
  }
};

DType comparison_dtype(const char* op, const Tensor& a, const Tensor& b) {
  const DType dtype = result_type(a, b);
  RETAPE_CHECK((dtype != bool_ && !is_complex(dtype)) || b.numel() == 0, DTypeError,
               "{}: it is not defined for {}", op, dtype);
  // A number beyond a narrow integer dtype's range must not wrap around.
  return is_integer(dtype) ? promote_types(a.dtype(), b.dtype()) : dtype;
}

/// `x` in a dtype. A plain number also moves to the other operand's device.
Tensor comparable(const Tensor& x, const Tensor& other, DType dtype) {
  return x.to(x.impl().is_number ? other.device() : x.device(), dtype);
}

}  // namespace

Tensor searchsorted(const Tensor& sorted_sequence, const Operand& values,
                    const SearchsortedOptions& options) {
  const DType dtype = comparison_dtype("searchsorted", sorted_sequence, *values);
  Tensor positions = call(Searchsorted{options.right}, sorted_sequence.to(dtype),
                          comparable(*values, sorted_sequence, dtype), options.sorter);
  if (!options.out_int32) return positions;
  RETAPE_CHECK(sorted_sequence.size(-1) <= INT32_MAX, ShapeError,
               "searchsorted: positions up to {} do not fit in int32", sorted_sequence.size(-1));
  return positions.to(int32);
}

Tensor bucketize(const Operand& input, const Tensor& boundaries, const BucketizeOptions& options) {
  RETAPE_CHECK(boundaries.dim() == 1, ShapeError,
               "bucketize: the boundaries must have one dim, got shape {}", boundaries.shape());
  comparison_dtype("bucketize", boundaries, *input);
  return searchsorted(boundaries, input, {options.out_int32, options.right});
}

Tensor isin(const Operand& elements, const Operand& test_elements, const IsinOptions& options) {
  const DType dtype = comparison_dtype("isin", *test_elements, *elements);
  const Tensor wanted = comparable(*elements, *test_elements, dtype).detach();
  const Tensor known = comparable(*test_elements, *elements, dtype).detach().flatten();
  if (wanted.numel() == 0 || known.numel() == 0) {
    return full_like(wanted, options.invert, {.dtype = bool_});
  }
  const Tensor sorted = known.sort().values;
  // The search leaves out the last element, so that every place which it finds holds one.
  const Tensor found = sorted.take(searchsorted(sorted.slice(0, 0, -1), wanted));
  return options.invert ? found != wanted : found == wanted;
}

void detail::register_search_ops() {
  OpFamily("order").add<Searchsorted>().add_composites({"bucketize", "isin"});
}

}  // namespace retape
