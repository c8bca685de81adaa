#include "table.h"

namespace retape::python {
namespace {

using Number = const Scalar&;

Tensor distances(In x1, In x2, double p, std::string_view compute_mode) {
  const int mode = position_of("cdist: compute_mode", compute_mode,
                               {"use_mm_for_euclid_dist_if_necessary", "use_mm_for_euclid_dist",
                                "donot_use_mm_for_euclid_dist"});
  return cdist(x1, x2, {p, static_cast<CdistMode>(mode)});
}

}  // namespace

void bind_products(const Table& table) {
  table.both("matmul(input, other)", &Tensor::matmul);
  table.binary_operator("__matmul__", &Tensor::matmul);
  table.binary_operator("__rmatmul__", [](In self, In other) { return other.matmul(self); });
  table.both("mm(input, mat2)", &Tensor::mm);
  table.both("bmm(input, mat2)", &Tensor::bmm);
  table.both("mv(input, vec)", &Tensor::mv);
  table.both("dot(input, tensor)", &Tensor::dot);
  table.both("outer(input, vec2)", long_running(&Tensor::outer));
  table.both("kron(input, other)", long_running(&Tensor::kron));
  table.both("trace(input)", &Tensor::trace);
  table.both("cross(input, other, dim=None)", &Tensor::cross);
  table.both(
      "addmm(input, mat1, mat2, *, beta=1, alpha=1)",
      [](In x, In a, In b, Number beta, Number alpha) { return x.addmm(a, b, {beta, alpha}); });
  table.method("addmm_(self, mat1, mat2, *, beta=1, alpha=1)",
               [](In x, In a, In b, Number beta, Number alpha) -> In {
                 return x.addmm_(a, b, {beta, alpha});
               });
  table.both(
      "baddbmm(input, batch1, batch2, *, beta=1, alpha=1)",
      [](In x, In a, In b, Number beta, Number alpha) { return x.baddbmm(a, b, {beta, alpha}); });
  table.method("baddbmm_(self, batch1, batch2, *, beta=1, alpha=1)",
               [](In x, In a, In b, Number beta, Number alpha) -> In {
                 return x.baddbmm_(a, b, {beta, alpha});
               });
  table.function("einsum(equation, *operands)", long_running(einsum));
  table.function("cdist(x1, x2, p=2.0, compute_mode='use_mm_for_euclid_dist_if_necessary')",
                 long_running(distances));
}

}  // namespace retape::python
