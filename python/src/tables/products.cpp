#include "table.h"

namespace retape::python {

template <>
const Choices choices<CdistMode> = {"cdist: compute_mode",
                                    {"use_mm_for_euclid_dist_if_necessary",
                                     "use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist"}};

namespace {

// The overload here would otherwise hide the common ones.
using python::load;

/// The dims of tensordot as two lists: a pair of sequences, or a tensor with two rows.
struct PairedDims {
  Dims of_a;
  Dims of_b;
};

bool load(nb::handle object, PairedDims& out) {
  const nb::object pair = unwrap(object) ? object.attr("tolist")() : nb::borrow(object);
  return is_list_or_tuple(pair) && nb::len(pair) == 2 && load(nb::object(pair[0]), out.of_a) &&
         load(nb::object(pair[1]), out.of_b);
}

}  // namespace

template <>
inline constexpr const char* as_parameter<PairedDims> = "Sequence[Int | Sequence[Int]] | Tensor";

void bind_products(const Table& table) {
  table.both("matmul(input, other)", &Tensor::matmul);
  table.binary_operator("__matmul__", &Tensor::matmul);
  table.binary_operator("__rmatmul__", [](In self, In other) { return other.matmul(self); });
  table.both("mm(input, mat2)", &Tensor::mm);
  table.both("bmm(input, mat2)", &Tensor::bmm);
  table.both("mv(input, vec)", &Tensor::mv);
  table.both("dot(input, tensor)", &Tensor::dot);
  table.both("vdot(input, other)", &Tensor::vdot);
  table.both("inner(input, other)", long_running(&Tensor::inner));
  table.function("tensordot(a, b, dims=2)",
                 long_running([](In a, In b, int64_t dims) { return tensordot(a, b, dims); }));
  table.function("tensordot(a, b, dims)", long_running([](In a, In b, const PairedDims& dims) {
                   return tensordot(a, b, dims.of_a, dims.of_b);
                 }));
  table.both("outer(input, vec2)", long_running(&Tensor::outer));
  table.both("kron(input, other)", long_running(&Tensor::kron));
  table.both("trace(input)", &Tensor::trace);
  table.both("cross(input, other, dim=None)", &Tensor::cross);
  table.both("addmm(input, mat1, mat2, *, beta, alpha)", &Tensor::addmm);
  table.method("addmm_(self, mat1, mat2, *, beta, alpha)", &Tensor::addmm_);
  table.both("addmv(input, mat, vec, *, beta, alpha)", &Tensor::addmv);
  table.method("addmv_(self, mat, vec, *, beta, alpha)", &Tensor::addmv_);
  table.both("baddbmm(input, batch1, batch2, *, beta, alpha)", &Tensor::baddbmm);
  table.method("baddbmm_(self, batch1, batch2, *, beta, alpha)", &Tensor::baddbmm_);
  table.function("einsum(equation, *operands)", long_running(einsum));
  table.function("cdist(x1, x2, p, compute_mode)", long_running(cdist));
}

}  // namespace retape::python
