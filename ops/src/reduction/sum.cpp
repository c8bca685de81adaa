#include <cmath>

#include "families.h"
#include "reduction/fold.h"
#include "retape/ops/attributes.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

struct Sum {
  static constexpr const char* name = "sum";
  static constexpr AutocastRule autocast = AutocastRule::float32_off_cpu;
  static constexpr bool linear = true;
  detail::OverDims over;
  std::optional<DType> dtype;

  Tensor forward(const Tensor& x) const {
    return over.in(name, x.shape()).sum(x, dtype.value_or(detail::accumulated_dtype(x)));
  }
  TensorList backward(const Context& c) const {
    const detail::Reduced reduced = over.in(name, c.shape(0));
    return reduced.unreduced(c.grad()).expand(c.shape(0));
  }
  TensorList batch(const BatchContext& b) const { return detail::reduce_batch(*this, b); }
  void attributes(AttributeVisitor& a) const { over.attributes(a); }
};

struct Nansum {
  static constexpr const char* name = "nansum";
  detail::OverDims over;
  std::optional<DType> dtype;

  Tensor forward(const Tensor& x) const {
    RETAPE_CHECK(!x.is_complex(), DTypeError, "nansum: it is not defined for {}", x.dtype());
    const Tensor terms = x.is_floating_point() ? x.nan_to_num({0, INFINITY, -INFINITY}) : x;
    const DType wanted = dtype.value_or(detail::accumulated_dtype(x));
    return over.in(name, x.shape()).sum(dtype ? terms.to(wanted) : terms, wanted);
  }
  static void save(Saver& saver) { saver.input(0); }
  TensorList backward(const Context& c) const {
    return where(c.input(0).isnan(), 0, over.in(name, c.shape(0)).unreduced(c.grad()));
  }
  TensorList batch(const BatchContext& b) const { return detail::reduce_batch(*this, b); }
  void attributes(AttributeVisitor& a) const { over.attributes(a); }
};

struct Mean {
  static constexpr const char* name = "mean";
  static constexpr bool linear = true;
  detail::OverDims over;

  Tensor forward(const Tensor& x) const {
    const detail::Reduced reduced = over.in(name, x.shape());
    RETAPE_CHECK(is_inexact(x.dtype()), DTypeError,
                 "mean: it is not defined for {}; give a floating-point dtype", x.dtype());
    return reduced.mean(x);
  }
  TensorList backward(const Context& c) const {
    const detail::Reduced reduced = over.in(name, c.shape(0));
    return reduced.unreduced(c.grad() / reduced.count()).expand(c.shape(0));
  }
  TensorList batch(const BatchContext& b) const { return detail::reduce_batch(*this, b); }
  void attributes(AttributeVisitor& a) const { over.attributes(a); }
};

}  // namespace

Tensor Tensor::sum(const Dims& dims, const ReduceOptions& options) const {
  const Sum op{{dims, options.keepdim}, options.dtype};
  return options.dtype ? call(op, to(*options.dtype)) : call(op, *this);
}

Tensor Tensor::mean(const Dims& dims, const ReduceOptions& options) const {
  return call(Mean{{dims, options.keepdim}}, to(options.dtype.value_or(dtype())));
}

Tensor Tensor::nansum(const Dims& dims, const ReduceOptions& options) const {
  return call(Nansum{{dims, options.keepdim}, options.dtype}, *this);
}

Tensor Tensor::nanmean(const Dims& dims, const ReduceOptions& options) const {
  const DType wanted = options.dtype.value_or(dtype());
  for (const DType each : {dtype(), wanted}) {
    RETAPE_CHECK(retape::is_floating_point(each), DTypeError, "nanmean: it is not defined for {}",
                 each);
  }
  const Tensor x = detail::widen(to(wanted));
  const ReduceOptions kept{.keepdim = options.keepdim};
  return (x.nansum(dims, kept) / x.eq(x).sum(dims, kept)).to(wanted);
}

Tensor Tensor::sum_to_size(const Shape& shape) const {
  RETAPE_CHECK(detail::broadcasts_to(shape, this->shape()), ShapeError,
               "sum_to_size: {} does not broadcast to the tensor's shape {}", shape, this->shape());
  const int64_t added = dim() - shape.size();
  Dims dims;
  for (int64_t d = 0; d < dim(); ++d) {
    if (d < added || shape[d - added] != size(d)) dims.push_back(d);
  }
  if (dims.empty()) return *this;
  return dims.size() == added ? sum(dims) : sum(dims).view(shape);
}

void detail::register_sum_ops() {
  OpFamily("reduction").add<Sum, Nansum, Mean>().add_composites({"sum_to_size", "nanmean"});
}

}  // namespace retape
