#include <algorithm>

#include "families.h"
#include "linalg/matrices.h"
#include "linalg/triangular.h"
#include "products/gemm.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using linalg::QrMode;

/// The gradient of A = Q R, for a square R.
Tensor tall_backward(const Tensor& q, const Tensor& r, const Tensor& for_q, const Tensor& for_r) {
  Tensor middle = detail::mirror_lower(r.matmul(adjoint(for_r)) - adjoint(for_q).matmul(q));
  // R's diagonal stays real, so the imaginary part there does not count.
  if (middle.is_complex()) middle = (middle + adjoint(middle)) * 0.5;
  return adjoint(detail::solve_with_triangle(r, adjoint(for_q + q.matmul(middle)), true));
}

struct QrOp {
  static constexpr const char* name = "qr";
  QrMode mode;

  TensorList forward(const Tensor& a) const {
    const int64_t rows = a.size(-2);
    const int64_t inner = mode == QrMode::complete ? rows : std::min(rows, a.size(-1));
    const Shape shape_of_q = detail::with_matrix(detail::batch_of(a), rows, inner);
    const Tensor q = mode == QrMode::r ? Tensor() : detail::empty_by_columns(shape_of_q, a);
    const Tensor factored = detail::copy_by_columns(a);
    if (a.numel() > 0) {
      kernels::qr.on(a)(factored, q);
    } else if (q.defined() && q.numel() > 0) {
      q.copy_(detail::identities(shape_of_q, a));
    }
    return {q.defined() ? q : a.new_empty({0}), factored.narrow(-2, 0, inner).triu()};
  }
  static void save(Saver& saver) {
    saver.output(0);
    saver.output(1);
  }
  static TensorList backward(const Context& c) {
    const Tensor& q = c.output(0);
    const Tensor& r = c.output(1);
    const int64_t inner = r.size(-2);
    const int64_t surplus = r.size(-1) - inner;
    RETAPE_CHECK(surplus >= 0, AutogradError,
                 "qr: the complete Q of a tall matrix {} is not unique, so it has no derivative; "
                 "use the reduced mode",
                 r.shape());
    if (surplus == 0) return tall_backward(q, r, c.grad(0), c.grad(1));
    // The square part of a wide matrix decides Q, and R has Q* times the rest.
    const std::vector<Tensor> parts = r.split({inner, surplus}, -1);
    const std::vector<Tensor> grads = c.grad(1).split({inner, surplus}, -1);
    const Tensor for_q = c.grad(0) + q.matmul(parts[1].matmul(adjoint(grads[1])));
    return cat({tall_backward(q, parts[0], for_q, grads[0]), q.matmul(grads[1])}, -1);
  }
  TensorList batch(const BatchContext& b) const {
    TensorList results = call_all(*this, InputList(b.input(0)));
    if (mode == QrMode::r) results[0] = results[0].expand({b.size(), 0});
    return results;
  }
};

}  // namespace

linalg::Qr linalg::qr(const Tensor& a, const QrOptions& options) {
  detail::check_matrices(QrOp::name, a);
  const bool needs_q = options.mode == QrMode::r && detail::is_recorded(a);
  const TensorList results = call_all(QrOp{needs_q ? QrMode::reduced : options.mode}, InputList(a));
  return {needs_q ? a.new_empty({0}) : results[0], results[1]};
}

void detail::register_qr_ops() { OpFamily("linalg").add<QrOp>(); }

}  // namespace retape
