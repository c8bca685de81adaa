#include "bilinear.h"
#include "composition.h"
#include "families.h"
#include "products/gemm.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

Tensor transposed(const Tensor& x) { return x.transpose(-2, -1); }

bool is_column_major(const Tensor& x) {
  return x.dim() >= 2 && x.stride(-2) == 1 && x.stride(-1) != 1;
}

template <int rank>
struct Product {
  static constexpr const char* name = rank == 2 ? "mm" : "bmm";
  static constexpr AutocastRule autocast = AutocastRule::lower_precision;
  // Noted by save. Each gradient is computed in its input's layout, which spares a leaf a
  // transposing copy.
  bool a_column_major = false;
  bool b_column_major = false;

  static Tensor of(const Tensor& a, const Tensor& b) { return call(Product(), a, b); }
  static Tensor in_layout(const Tensor& a, const Tensor& b, bool column_major) {
    return column_major ? transposed(of(transposed(b), transposed(a))) : of(a, b);
  }

  static Tensor forward(const Tensor& a, const Tensor& b) {
    detail::check_product_shapes(name, rank, a, b);
    detail::check_product_dtypes(name, a, b);
    return detail::gemm(a, b);
  }
  void save(Saver& saver) {
    a_column_major = is_column_major(saver.peek(0));
    b_column_major = is_column_major(saver.peek(1));
    if (saver.wants(0)) saver.input(1);
    if (saver.wants(1)) saver.input(0);
  }
  TensorList backward(const Context& c) const {
    const Tensor& g = c.grad();
    return {c.wants(0) ? in_layout(g, transposed(c.input(1).conj()), a_column_major) : Tensor(),
            c.wants(1) ? in_layout(transposed(c.input(0).conj()), g, b_column_major) : Tensor()};
  }
  static TensorList tangent(const TangentContext& t) { return detail::product_tangent(t, 0, of); }
  static TensorList batch(const BatchContext& b) {
    detail::check_product_shapes(name, rank, b.sample(0), b.sample(1));
    detail::check_product_dtypes(name, b.sample(0), b.sample(1));
    return detail::batched_product(b.input(0), b.input(1));
  }
};

Tensor stacked_product(const Tensor& a, const Tensor& b) {
  const Shape batch = detail::broadcast_batches("matmul", a, b);
  const Shape shape = detail::with_matrix(batch, a.size(-2), b.size(-1));
  if (b.dim() == 2) return a.flatten(0, -2).mm(b).view(shape);
  // If one matrix is broadcast over a stack, fold the stack into a single product. Its gradient
  // then also comes from one product, and not from a sum over the stack.
  if (a.dim() == 2 && a.requires_grad()) {
    return transposed(stacked_product(transposed(b), transposed(a))).contiguous();
  }
  if (a.dim() == 3 && b.dim() == 3 && a.size(0) != b.size(0)) {
    if (a.size(0) == 1 && a.requires_grad()) return stacked_product(a.squeeze(0), b);
    if (b.size(0) == 1 && b.requires_grad()) return stacked_product(a, b.squeeze(0));
  }
  const auto stacked = [&](const Tensor& x) { return detail::in_batch(x, batch).flatten(0, -3); };
  const Tensor product = stacked(a).bmm(stacked(b));
  return batch.size() == 1 ? product : product.view(shape);
}

struct Matmul {
  static constexpr const char* name = "matmul";
  static constexpr AutocastRule autocast = AutocastRule::lower_precision;
  const char* op;

  Tensor compose(const Tensor& a, const Tensor& b) const {
    RETAPE_CHECK(a.dim() > 0 && b.dim() > 0, ShapeError,
                 "{}: each side needs at least one dim, got {} @ {}; use mul", op, a.shape(),
                 b.shape());
    detail::check_inner_sizes(op, a, b);
    detail::check_product_dtypes(op, a, b);
    if (b.dim() == 1) return compose(a, b.unsqueeze(1)).squeeze(-1);
    if (a.dim() == 1) return compose(a.unsqueeze(0), b).squeeze(-2);
    return a.dim() == 2 && b.dim() == 2 ? a.mm(b) : stacked_product(a, b);
  }
};

}  // namespace

Tensor Tensor::mm(const Tensor& other) const { return Product<2>::of(*this, other); }

Tensor Tensor::bmm(const Tensor& other) const { return Product<3>::of(*this, other); }

Tensor detail::batched_product(const Tensor& a, const Tensor& b) {
  // The gradient of a weight for one sample is such an outer product.
  if (a.size(-1) == 1) return (a * b).contiguous();
  // A matrix that all samples share takes one large product.
  if (a.dim() == 2) return transposed(stacked_product(transposed(b), transposed(a))).contiguous();
  return stacked_product(a, b);
}

Tensor detail::matmul_as(const char* op, const Tensor& a, const Tensor& b) {
  return call_composition(Matmul{op}, a, b);
}

Tensor Tensor::matmul(const Tensor& other) const {
  return detail::matmul_as(Matmul::name, *this, other);
}

void detail::register_matmul_ops() {
  OpFamily("products").add<Product<2>, Product<3>>().add_composites({"matmul"});
}

}  // namespace retape
