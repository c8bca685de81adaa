#include "families.h"
#include "reduction/fold.h"
#include "reduction/rows.h"
#include "retape/core/make.h"
#include "retape/kernels/reduction.h"
#include "retape/ops/attributes.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

/// With at least this many elements after the dim, composing the softmax from vectorised ops is
/// faster than transposing the dim into rows.
constexpr int64_t many_columns = 16;

template <bool is_log>
struct Softmax {
  static constexpr const char* name = is_log ? "log_softmax" : "softmax";
  static constexpr AutocastRule autocast = AutocastRule::float32_off_cpu;
  int64_t dim;

  Tensor forward(const Tensor& x) const {
    RETAPE_CHECK(x.is_floating_point() || x.numel() == 0, DTypeError,
                 "{}: expected a floating-point tensor, got {}", name, x.dtype());
    if (is_across_columns(x)) return composed(detail::widen(x.contiguous())).to(x.dtype());
    const Tensor rows = rows_of(x);
    const Tensor result = detail::make_like(rows, rows.dtype());
    if (x.numel() > 0) kernels::softmax.on(x)(result, rows, is_log);
    return restored(result, x);
  }
  static void save(Saver& saver) { saver.output(); }
  TensorList backward(const Context& c) const {
    const Tensor& g = c.grad();
    const Tensor& y = c.output();
    if (c.recording() || is_across_columns(y)) {
      return composed_backward(detail::widen(g), detail::widen(y));
    }
    const Tensor rows = rows_of(g);
    const Tensor result = detail::make_like(rows, rows.dtype());
    if (g.numel() > 0) kernels::softmax_backward.on(g)(result, rows, rows_of(y), is_log);
    return restored(result, g);
  }

  TensorList tangent(const TangentContext& t) const {
    const Tensor step = detail::widen(t.of());
    const Tensor y = detail::widen(t.output());
    return is_log ? step - total(y.exp() * step) : composed_backward(step, y);
  }
  TensorList batch(const BatchContext& b) const {
    const Tensor result = call(Softmax{b.dim(name, dim)}, b.aligned(0, 1));
    return b.sample(0).dim() > 0 ? result : result.squeeze(1);
  }

  bool is_across_columns(const Tensor& x) const {
    int64_t columns = 1;
    for (int64_t d = detail::wrap_dim(name, dim, x.dim()) + 1; d < x.dim(); ++d)
      columns *= x.size(d);
    return columns >= many_columns && x.numel() > 0;
  }
  Tensor composed(const Tensor& x) const {
    const Tensor shifted = x - x.amax(dim, {.keepdim = true});
    if (is_log) return shifted.sub_(total(shifted.exp()).log_());
    shifted.exp_();
    return shifted.div_(total(shifted));
  }
  Tensor composed_backward(const Tensor& g, const Tensor& y) const {
    return is_log ? g - y.exp() * total(g) : y * (g - total(g * y));
  }
  Tensor total(const Tensor& x) const { return x.sum(dim, {.keepdim = true}); }

  Tensor rows_of(const Tensor& x) const {
    return detail::as_rows(x, detail::wrap_dim(name, dim, x.dim()));
  }
  Tensor restored(const Tensor& rows, const Tensor& x) const {
    return detail::from_rows(rows, detail::wrap_dim(name, dim, x.dim()), x.dim());
  }
  void attributes(AttributeVisitor& a) const { a("dim", dim); }
};

struct Logsumexp {
  static constexpr const char* name = "logsumexp";
  static constexpr AutocastRule autocast = AutocastRule::float32_off_cpu;
  static constexpr int statistics = 1;  ///< the finite number by which each slice was shifted
  detail::OverDims over;

  TensorList forward(const Tensor& x) const {
    const detail::Reduced reduced = over.in(name, x.shape());
    if (reduced.count() == 0) {
      const Tensor shift = zeros(reduced.result_shape(), x.options());
      return {shift.log(), shift};
    }
    const Tensor wide = detail::widen(x);
    const Tensor top = reduced.fold<pointwise::Maximum>(wide.real(), to_real(wide.dtype()));
    // Subtracting an infinite maximum from itself would give NaN.
    const Tensor shift = top.nan_to_num({.neginf = 0});
    const Tensor terms = (wide - reduced.unreduced(shift)).exp_();
    return {reduced.sum(terms, terms.dtype()).log_().add_(shift).to(x.dtype()), shift};
  }
  static void save(Saver& saver) {
    saver.input(0);
    saver.output(1);
  }
  // The shares are normalised by their own sum. In exp(x - result) they would not add up to 1 once
  // a large result has swallowed the logarithm.
  TensorList backward(const Context& c) const {
    const detail::Reduced reduced = over.in(name, c.shape(0));
    const Tensor shifted = detail::widen(c.input(0)) - reduced.unreduced(c.output(1));
    // Only plus infinity is above the shift. Such elements share the gradient equally.
    if (!shifted.is_complex()) {
      c.recording() ? shifted.masked_fill_(shifted > 0, 0) : shifted.clamp_max_(0);
    }
    const Tensor terms = shifted.exp_().conj();
    const Tensor total = reduced.kept_sum(terms);
    // A slice that is all minus infinity gets no gradient.
    const Tensor factor = detail::divided_or_zero(reduced.unreduced(c.grad()), total);
    return c.recording() ? terms * factor : terms.mul_(factor);
  }
  TensorList batch(const BatchContext& b) const { return detail::reduce_batch(*this, b); }
  void attributes(AttributeVisitor& a) const { over.attributes(a); }
};

}  // namespace

Tensor Tensor::softmax(int64_t dim, const DTypeOptions& options) const {
  return call(Softmax<false>{dim}, to(options.dtype.value_or(dtype())));
}

Tensor Tensor::log_softmax(int64_t dim, const DTypeOptions& options) const {
  return call(Softmax<true>{dim}, to(options.dtype.value_or(dtype())));
}

Tensor Tensor::logsumexp(const Dims& dims, const KeepdimOptions& options) const {
  return call(Logsumexp{{dims, options.keepdim}},
              is_inexact(dtype()) ? *this : to(get_default_dtype()));
}

void detail::register_softmax_ops() {
  OpFamily("reduction").add<Softmax<false>, Softmax<true>, Logsumexp>();
}

}  // namespace retape
