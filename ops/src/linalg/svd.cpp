#include "composition.h"
#include "families.h"
#include "linalg/matrices.h"
#include "linalg/spectrum.h"
#include "products/gemm.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "shapes_fit.h"

namespace retape {
namespace {

enum class Vectors : uint8_t { none, reduced, full };

/// The contribution of the extra columns of a full U to the gradient of its first columns, `u`.
/// Only the space that the extra columns span is determined, and it moves with `u` so as to stay
/// orthogonal to it.
Tensor complement_backward(const Tensor& u, const Tensor& further, const Tensor& grad) {
  if (const NoGrad off; detail::holds_anywhere(grad)) {
    const Tensor limit = grad.abs().amax({-2, -1}, {.keepdim = true}) * 1e-2 + 1e-5;
    RETAPE_CHECK(!detail::holds_anywhere(detail::rotation_of(further, grad).abs() > limit),
                 AutogradError,
                 "svd: the loss depends on the choice of the further vectors of a full U or Vh, "
                 "which is arbitrary; use only the space that they span, or full_matrices=false");
  }
  return -further.matmul(adjoint(grad).matmul(u));
}

/// For matrices with no fewer rows than columns. It returns the values, then U and Vh.
struct SvdOp {
  static constexpr const char* name = "svd";
  static constexpr Batching batching = Batching::stacked;
  /// Must not be none if the op is recorded, because the backward needs the vectors.
  Vectors vectors;

  TensorList forward(const Tensor& a) const {
    detail::check_shapes_fit(name, a.size(-2) >= a.size(-1));
    const int64_t rows = a.size(-2);
    const int64_t columns = a.size(-1);
    const auto empty_matrices = [&](int64_t height, int64_t width) {
      if (vectors == Vectors::none) return Tensor();
      return detail::empty_by_columns(detail::with_matrix(detail::batch_of(a), height, width), a);
    };
    const Tensor u = empty_matrices(rows, vectors == Vectors::full ? rows : columns);
    const Tensor vh = empty_matrices(columns, columns);
    const Tensor values = detail::empty_vectors(a, columns, to_real(a.dtype()));
    if (a.numel() > 0) {
      detail::check_converged(name, a,
                              kernels::svd.on(a)(detail::copy_by_columns(a), u, values, vh));
    } else if (u.defined() && u.numel() > 0) {
      u.copy_(detail::identities(u.shape(), a));
    }
    return u.defined() ? TensorList{values, u, vh} : values;
  }
  static void save(Saver& saver) {
    saver.input(0);
    for (int output = 0; output < 3; ++output) saver.output(output);
  }
  static TensorList backward(const Context& c) {
    const Tensor& vh = c.output(2);
    const auto reduced = [&](const Tensor& x) { return x.narrow(-1, 0, vh.size(-1)); };
    const Tensor u = reduced(c.output(1));
    if (u.numel() == 0) return zeros_like(u);
    const Tensor v = adjoint(vh);
    const detail::Spectrum spectrum{c.recording() ? c.input(0) : Tensor(), c.output(0), {u, v}};
    if (!c.has_grad(1) && !c.has_grad(2)) return spectrum.backward(c.grad(0));
    Tensor for_u = reduced(c.grad(1));
    const Tensor for_v = adjoint(c.grad(2));
    if (const int64_t more = c.output(1).size(-1) - u.size(-1); more > 0 && c.has_grad(1)) {
      const auto further = [&](const Tensor& x) { return x.narrow(-1, u.size(-1), more); };
      // The derivative by an arbitrary vector's gradient is NaN, which must not reach these terms.
      const Tensor& is_arbitrary = spectrum.is_arbitrary();
      const Tensor extra = complement_backward(where(is_arbitrary, u.detach(), u),
                                               further(c.output(1)), further(c.grad(1)));
      for_u = for_u + extra.masked_fill(is_arbitrary & detail::is_zero_column(extra), 0);
    }
    if (u.is_complex()) {
      detail::check_phase_is_unused(
          name, detail::column_products(u, for_u) + detail::column_products(v, for_v), for_u);
    }
    return spectrum.backward(c.grad(0), {for_u, for_v});
  }
};

bool is_wide(const Tensor& a) { return a.size(-2) < a.size(-1); }

TensorList decompose(const char* op, const Tensor& a, Vectors vectors) {
  detail::check_matrices(op, a, detail::IfEmpty::takes_halves);
  const Tensor tall = is_wide(a) ? a.mT() : a;
  return call_all(SvdOp{vectors}, InputList(tall));
}

}  // namespace

linalg::Svd linalg::svd(const Tensor& a, const SvdOptions& options) {
  const auto body = [=](const Tensor& x) -> TensorList {
    const TensorList results =
        decompose("svd", x, options.full_matrices ? Vectors::full : Vectors::reduced);
    if (is_wide(x)) return {results[2].mT(), results[0], results[1].mT()};
    return {results[1], results[0], results[2]};
  };
  const TensorList parts = detail::composed<"svd">(body, a);
  return {parts[0], parts[1], parts[2]};
}

Tensor linalg::svdvals(const Tensor& a) {
  const auto body = [=](const Tensor& x) -> Tensor {
    const TensorList parts =
        decompose("svdvals", x, detail::is_recorded(x) ? Vectors::reduced : Vectors::none);
    return parts.size() == 1 ? parts[0] : detail::values_alone(is_wide(x) ? x.mT() : x, parts);
  };
  return detail::composed<"svdvals">(body, a);
}

void detail::register_svd_ops() { OpFamily("linalg").add<SvdOp>().add_composites({"svdvals"}); }

}  // namespace retape
