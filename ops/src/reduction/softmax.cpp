#include "families.h"
#include "reduction/rows.h"
#include "retape/core/make.h"
#include "retape/kernels/reduction.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

template <bool is_log>
struct Softmax {
  static constexpr const char* name = is_log ? "log_softmax" : "softmax";
  int64_t dim;

  Tensor forward(const Tensor& x) const {
    RETAPE_CHECK(x.is_floating_point(), DTypeError, "{}: expected a floating-point tensor, got {}",
                 name, x.dtype());
    const Tensor rows = wide_rows(x);
    const Tensor result = detail::make_like(rows, rows.dtype());
    if (x.numel() > 0) kernels::softmax.on(x)(result, rows, is_log);
    return restored(result, x);
  }
  static void save(Saver& saver) { saver.output(); }
  TensorList backward(const Context& c) const {
    const Tensor& g = c.grad();
    const Tensor& y = c.output();
    if (c.recording()) {
      if (is_log) return g - y.exp() * g.sum(dim, {.keepdim = true});
      return y * (g - (g * y).sum(dim, {.keepdim = true}));
    }
    const Tensor rows = wide_rows(g);
    const Tensor result = detail::make_like(rows, rows.dtype());
    if (g.numel() > 0) kernels::softmax_backward.on(g)(result, rows, wide_rows(y), is_log);
    return restored(result, g);
  }

  Tensor wide_rows(const Tensor& x) const {
    return detail::as_rows(x, detail::wrap_dim(name, dim, x.dim())).to(detail::widened(x.dtype()));
  }
  Tensor restored(const Tensor& rows, const Tensor& x) const {
    return detail::from_rows(rows.to(x.dtype()), detail::wrap_dim(name, dim, x.dim()), x.dim());
  }
};

}  // namespace

Tensor Tensor::softmax(int64_t dim, const DTypeOptions& options) const {
  return call(Softmax<false>{dim}, to(options.dtype.value_or(dtype())));
}

Tensor Tensor::log_softmax(int64_t dim, const DTypeOptions& options) const {
  return call(Softmax<true>{dim}, to(options.dtype.value_or(dtype())));
}

void detail::register_softmax_ops() { OpFamily("reduction").add<Softmax<false>, Softmax<true>>(); }

}  // namespace retape
