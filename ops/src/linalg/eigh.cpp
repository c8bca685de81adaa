#include "families.h"
#include "linalg/matrices.h"
#include "linalg/spectrum.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "shapes_fit.h"

namespace retape {
namespace {

struct EighOp {
  static constexpr const char* name = "eigh";
  static constexpr Batching batching = Batching::stacked;
  /// Must be true if the op is recorded, because the backward needs the vectors.
  bool wants_vectors;

  TensorList forward(const Tensor& a) const {
    detail::check_shapes_fit(name, a.size(-2) == a.size(-1));
    const Tensor values = detail::empty_vectors(a, a.size(-1), to_real(a.dtype()));
    const Tensor vectors = detail::copy_by_columns(a);
    if (a.numel() > 0) {
      detail::check_converged(name, a, kernels::eigh.on(a)(vectors, values, wants_vectors));
    }
    return wants_vectors ? TensorList{values, vectors} : values;
  }
  static void save(Saver& saver) {
    saver.input(0);
    saver.output(0);
    saver.output(1);
  }
  static TensorList backward(const Context& c) {
    const Tensor& vectors = c.output(1);
    if (vectors.numel() == 0) return zeros_like(vectors);
    const detail::Spectrum spectrum{c.recording() ? c.input(0) : Tensor(), c.output(0), vectors};
    if (!c.has_grad(1)) return spectrum.backward(c.grad(0));
    if (vectors.is_complex()) {
      detail::check_phase_is_unused(name, detail::column_products(vectors, c.grad(1)), c.grad(1));
    }
    return spectrum.backward(c.grad(0), c.grad(1));
  }
};

TensorList decompose(const char* op, const Tensor& a, char triangle, bool wants_vectors) {
  detail::check_square(op, a, detail::IfEmpty::takes_any);
  const bool upper = triangle == 'U' || triangle == 'u';
  RETAPE_CHECK(upper || triangle == 'L' || triangle == 'l', ValueError,
               "{}: UPLO must be 'L' or 'U', got '{}'", op, triangle);
  const Tensor lower = upper ? adjoint(a) : a;
  return call_all(EighOp{wants_vectors}, InputList(lower));
}

}  // namespace

linalg::Eigh linalg::eigh(const Tensor& a, const EighOptions& options) {
  const TensorList results = decompose("eigh", a, options.UPLO, true);
  return {results[0], results[1]};
}

Tensor linalg::eigvalsh(const Tensor& a, const EighOptions& options) {
  return detail::values_alone(a, decompose("eigvalsh", a, options.UPLO, detail::is_recorded(a)));
}

void detail::register_eigh_ops() { OpFamily("linalg").add<EighOp>().add_composites({"eigvalsh"}); }

}  // namespace retape
