// Reductions that ask only which elements are zero.

#include "families.h"
#include "reduction/fold.h"
#include "retape/ops/attributes.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

/// PyTorch answers in uint8 for uint8, which was its type for masks before it had bool.
DType mask_dtype(const Tensor& x) { return x.dtype() == uint8 ? uint8 : bool_; }

template <bool every>
struct AllOrAny {
  static constexpr const char* name = every ? "all" : "any";
  static constexpr bool no_derivative = true;
  detail::OverDims over;

  Tensor forward(const Tensor& x) const {
    const detail::Reduced reduced = over.in(name, x.shape());
    using Fold = std::conditional_t<every, pointwise::Minimum, pointwise::Maximum>;
    Tensor result = reduced.fold<Fold>(x.to(bool_), mask_dtype(x));
    if (reduced.count() == 0) result.fill_(every);
    return result;
  }
  TensorList batch(const BatchContext& b) const { return detail::reduce_batch(*this, b); }
  void attributes(AttributeVisitor& a) const { over.attributes(a); }
};

template <bool every>
Tensor all_or_any(const Tensor& x, const Dims& dims, bool keepdim) {
  return call(AllOrAny<every>{{dims, keepdim}}, x);
}

Tensor nonzero_mask(const Tensor& x) { return (x != 0).to(mask_dtype(x)); }

struct CountNonzero {
  static constexpr const char* name = "count_nonzero";
  static constexpr bool no_derivative = true;
  detail::OverDims over;

  Tensor forward(const Tensor& x) const { return over.in(name, x.shape()).sum(x.to(bool_), int64); }
  TensorList batch(const BatchContext& b) const { return detail::reduce_batch(*this, b); }
  void attributes(AttributeVisitor& a) const { over.attributes(a); }
};

}  // namespace

Tensor Tensor::all() const { return all_or_any<true>(*this, {}, false); }

Tensor Tensor::any() const { return all_or_any<false>(*this, {}, false); }

Tensor Tensor::all(const Dims& dims, const KeepdimOptions& options) const {
  return dims.empty() ? nonzero_mask(*this) : all_or_any<true>(*this, dims, options.keepdim);
}

Tensor Tensor::any(const Dims& dims, const KeepdimOptions& options) const {
  return dims.empty() ? nonzero_mask(*this) : all_or_any<false>(*this, dims, options.keepdim);
}

Tensor Tensor::count_nonzero(const Dims& dims) const {
  return call(CountNonzero{{dims, false}}, *this);
}

void detail::register_logical_ops() {
  OpFamily("reduction").add<AllOrAny<true>, AllOrAny<false>, CountNonzero>();
}

}  // namespace retape
