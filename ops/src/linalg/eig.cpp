// The eigendecomposition of a general square matrix.

#include "families.h"
#include "linalg/lu.h"
#include "linalg/matrices.h"
#include "linalg/spectrum.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "shapes_fit.h"

namespace retape {
namespace {

/// The vectors of a real matrix, from the real columns in which the kernel packs conjugate pairs.
Tensor unpack_conjugate_pairs(const Tensor& values, const Tensor& packed) {
  const Tensor heights = values.imag().unsqueeze(-2);
  const Tensor is_second = heights < 0;
  return complex(where(is_second, packed.roll(1, -1), packed),
                 where(heights > 0, packed.roll(-1, -1), where(is_second, -packed, 0)));
}

struct EigOp {
  static constexpr const char* name = "eig";
  static constexpr Batching batching = Batching::stacked;
  /// Must be true if the op is recorded, because the backward needs the vectors.
  bool wants_vectors;

  TensorList forward(const Tensor& a) const {
    detail::check_shapes_fit(name, a.size(-2) == a.size(-1));
    const Tensor values = detail::empty_vectors(a, a.size(-1), to_complex(a.dtype()));
    const Tensor vectors = wants_vectors ? detail::empty_by_columns(a.shape(), a) : Tensor();
    if (a.numel() > 0) {
      detail::check_converged(name, a,
                              kernels::eig.on(a)(detail::copy_by_columns(a), values, vectors));
    }
    if (!wants_vectors) return values;
    const bool is_packed = !a.is_complex() && a.numel() > 0;
    return {values,
            is_packed ? unpack_conjugate_pairs(values, vectors) : vectors.to(values.dtype())};
  }
  static void save(Saver& saver) {
    saver.output(0);
    saver.output(1);
  }
  /// V⁻* M V*, where M is the gradient in the basis of the vectors.
  static TensorList backward(const Context& c) {
    const Tensor& vectors = c.output(1);
    const auto as_input = [&](const Tensor& x) { return is_complex(c.dtype(0)) ? x : x.real(); };
    if (vectors.numel() == 0) return as_input(zeros_like(vectors));
    const Tensor turned = adjoint(vectors);
    const Tensor right =
        c.has_grad(1) ? in_basis(c, turned).matmul(turned) : c.grad(0).unsqueeze(-1) * turned;
    return as_input(detail::solve_unchecked(turned, right));
  }
  static Tensor in_basis(const Context& c, const Tensor& turned) {
    const Tensor& vectors = c.output(1);
    const Tensor along = detail::column_products(vectors, c.grad(1));
    detail::check_phase_is_unused(name, along, c.grad(1));
    // Each vector keeps its length, so the part of its gradient along it does not count.
    const Tensor mixing = turned.matmul(c.grad(1) - vectors * along.real());
    const Tensor values = c.output(0).conj();
    const Tensor is_diagonal = eye(values.size(-1), {.dtype = bool_, .device = values.device()});
    const Tensor gaps = (values.unsqueeze(-2) - values.unsqueeze(-1)).masked_fill(is_diagonal, 1);
    return where(is_diagonal, c.grad(0).unsqueeze(-2), mixing / gaps);
  }
};

TensorList eigenpairs_of(const char* op, const Tensor& a, bool wants_vectors) {
  detail::check_square(op, a);
  return call_all(EigOp{wants_vectors}, InputList(a));
}

}  // namespace

linalg::Eig linalg::eig(const Tensor& a) {
  const TensorList results = eigenpairs_of("eig", a, true);
  return {results[0], results[1]};
}

Tensor linalg::eigvals(const Tensor& a) {
  return eigenpairs_of("eigvals", a, detail::is_recorded(a))[0];
}

void detail::register_eig_ops() { OpFamily("linalg").add<EigOp>().add_composites({"eigvals"}); }

}  // namespace retape
