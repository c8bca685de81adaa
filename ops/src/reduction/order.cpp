#include "families.h"
#include "reduction/rows.h"
#include "retape/core/make.h"
#include "retape/kernels/reduction.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

struct Argsort {
  static constexpr const char* name = "argsort";
  static constexpr bool no_derivative = true;
  int64_t dim;
  bool descending;

  Tensor forward(const Tensor& x) const {
    RETAPE_CHECK(!x.is_complex(), DTypeError, "argsort: complex numbers have no order");
    const int64_t d = detail::wrap_dim(name, dim, x.dim());
    const Tensor rows = detail::as_rows(x, d);
    const Tensor positions = detail::make_like(rows, int64);
    if (x.numel() > 0) kernels::argsort.on(x)(positions, rows, descending);
    return detail::from_rows(positions, d, x.dim());
  }
};

}  // namespace

Tensor Tensor::argsort(int64_t dim, const SortOptions& options) const {
  return call(Argsort{dim, options.descending}, *this);
}

void detail::register_order_ops() { OpFamily("order").add<Argsort>(); }

}  // namespace retape
