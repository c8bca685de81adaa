// beta * x + alpha * (a @ b)

#include <complex>

#include "bilinear.h"
#include "composition.h"
#include "families.h"
#include "products/gemm.h"
#include "reduction/fold.h"
#include "retape/ops/attributes.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using detail::widen;

/// As a number of the dtype's category, so fractions are cut off for integers.
Scalar as_factor(const char* op, const Scalar& factor, DType dtype) {
  factor.check_fits(op, detail::widened(dtype));
  if (is_complex(dtype)) return factor;
  return is_inexact(dtype) ? Scalar(factor.to<double>()) : Scalar(factor.to<int64_t>());
}

Tensor times_conj(const Tensor& x, const Scalar& factor) {
  if (factor.equals(1)) return x;
  return is_complex(factor.dtype()) ? x * std::conj(factor.to<std::complex<double>>()) : x * factor;
}

template <int rank>
struct AddProduct {
  static constexpr const char* name = rank == 2 ? "addmm" : "baddbmm";
  static constexpr AutocastRule autocast = AutocastRule::lower_precision;
  Scalar beta;
  Scalar alpha;

  static AddProduct with(const BetaAlphaOptions& options, DType dtype) {
    return {as_factor(name, options.beta, dtype), as_factor(name, options.alpha, dtype)};
  }

  static Shape checked_shape(const Tensor& x, const Tensor& a, const Tensor& b) {
    detail::check_product_shapes(name, rank, a, b);
    detail::check_product_dtypes(name, a, b);
    detail::check_product_dtypes(name, x, a);
    Shape shape = a.shape();
    shape.back() = b.size(-1);
    RETAPE_CHECK(detail::broadcasts_to(x.shape(), shape), ShapeError,
                 "{}: an input of shape {} does not broadcast to the product's shape {}", name,
                 x.shape(), shape);
    return shape;
  }

  // As in BLAS, a term whose factor is zero is not read, so its NaNs do not spread.
  Tensor forward(const Tensor& x, const Tensor& a, const Tensor& b) const {
    const Shape shape = checked_shape(x, a, b);
    if (alpha.equals(1) && beta.equals(1) && x.shape() == Shape(shape.back())) {
      return detail::gemm(a, b, x);
    }
    const Tensor sum =
        alpha.equals(0) ? widen(a.new_zeros(shape)) : detail::gemm(widen(a), widen(b));
    if (!alpha.equals(1)) sum.mul_(alpha);
    if (!beta.equals(0)) sum.add_(x, {.alpha = beta});
    return sum.to(x.dtype());
  }
  void update(const Tensor& x, const Tensor& a, const Tensor& b) const {
    const Shape shape = checked_shape(x, a, b);
    RETAPE_CHECK(x.shape() == shape, ShapeError,
                 "{}_: the tensor has shape {}, but the product has shape {}", name, x.shape(),
                 shape);
    x.copy_(forward(x, a, b));
  }
  static void save(Saver& saver) {
    if (saver.wants(1)) saver.input(2);
    if (saver.wants(2)) saver.input(1);
  }
  TensorList backward(const Context& c) const {
    const Tensor& g = c.grad();
    return {c.wants(0) ? times_conj(g, beta) : Tensor(),
            c.wants(1) ? times_conj(g.matmul(c.input(2).conj().mT()), alpha) : Tensor(),
            c.wants(2) ? times_conj(c.input(1).conj().mT().matmul(g), alpha) : Tensor()};
  }
  TensorList tangent(const TangentContext& t) const {
    const auto product = [&](const Tensor& a, const Tensor& b) {
      return call(AddProduct{0, alpha}, t.input(0), a, b);
    };
    return detail::sum_of_tangents(detail::product_tangent(t, 1, product),
                                   t.has(0) && !beta.equals(0) ? t.of(0) * beta : Tensor());
  }
  TensorList batch(const BatchContext& b) const {
    Shape shape = checked_shape(b.sample(0), b.sample(1), b.sample(2));
    if (b.in_place() && b.sample(0).shape() != shape) return {};
    shape.insert(0, b.size());
    const Tensor x = b.aligned(0, rank);
    Tensor sum = x.new_zeros({}, {.dtype = detail::widened(x.dtype())});
    if (!alpha.equals(0)) {
      // The product saves its factors, which may be the very tensor that is then written.
      const Tensor left = b.in_place() ? widen(b.input(1)).clone() : widen(b.input(1));
      const Tensor right = b.in_place() ? widen(b.input(2)).clone() : widen(b.input(2));
      const bool is_shared = !b.is_batched(1) && !b.is_batched(2);
      sum = is_shared ? left.matmul(right) : detail::batched_product(left, right);
      if (!alpha.equals(1)) sum = sum * alpha;
    }
    if (!beta.equals(0)) sum = sum.add(x, {.alpha = beta});
    sum = sum.to(x.dtype()).expand(shape);
    return b.in_place() ? x.copy_(sum) : sum.contiguous();
  }
  void attributes(AttributeVisitor& a) const {
    a("beta", beta);
    a("alpha", alpha);
  }
};

/// It is addmm with one column, and checks first so that errors speak of vectors.
struct AddMv {
  static constexpr const char* name = "addmv";
  static constexpr AutocastRule autocast = AutocastRule::lower_precision;
  BetaAlphaOptions options;

  AddProduct<2> checked(const Tensor& x, const Tensor& mat, const Tensor& vec) const {
    RETAPE_CHECK(mat.dim() == 2 && vec.dim() == 1, ShapeError,
                 "addmv: expected a matrix and a vector, got {} @ {}", mat.shape(), vec.shape());
    detail::check_inner_sizes(name, mat, vec);
    detail::check_product_dtypes(name, mat, vec);
    detail::check_product_dtypes(name, x, mat);
    RETAPE_CHECK(detail::broadcasts_to(x.shape(), mat.size(0)), ShapeError,
                 "addmv: an input of shape {} does not broadcast to the product's {} elements",
                 x.shape(), mat.size(0));
    return {as_factor(name, options.beta, x.dtype()), as_factor(name, options.alpha, x.dtype())};
  }
  Tensor compose(const Tensor& x, const Tensor& mat, const Tensor& vec) const {
    const AddProduct<2> op = checked(x, mat, vec);
    return call(op, x.unsqueeze(-1), mat, vec.unsqueeze(1)).squeeze(1);
  }
};

}  // namespace

Tensor Tensor::addmv(const Tensor& mat, const Tensor& vec, const BetaAlphaOptions& options) const {
  return detail::call_composition(AddMv{options}, *this, mat, vec);
}

const Tensor& Tensor::addmv_(const Tensor& mat, const Tensor& vec,
                             const BetaAlphaOptions& options) const {
  const AddProduct<2> op = AddMv{options}.checked(*this, mat, vec);
  RETAPE_CHECK(shape() == Shape(mat.size(0)), ShapeError,
               "addmv_: the tensor has shape {}, but the product has {} elements", shape(),
               mat.size(0));
  call_in_place(op, unsqueeze(1), mat, vec.unsqueeze(1));
  return *this;
}

Tensor Tensor::addmm(const Tensor& mat1, const Tensor& mat2,
                     const BetaAlphaOptions& options) const {
  return call(AddProduct<2>::with(options, dtype()), *this, mat1, mat2);
}

const Tensor& Tensor::addmm_(const Tensor& mat1, const Tensor& mat2,
                             const BetaAlphaOptions& options) const {
  return call_in_place(AddProduct<2>::with(options, dtype()), *this, mat1, mat2);
}

Tensor Tensor::baddbmm(const Tensor& batch1, const Tensor& batch2,
                       const BetaAlphaOptions& options) const {
  return call(AddProduct<3>::with(options, dtype()), *this, batch1, batch2);
}

const Tensor& Tensor::baddbmm_(const Tensor& batch1, const Tensor& batch2,
                               const BetaAlphaOptions& options) const {
  return call_in_place(AddProduct<3>::with(options, dtype()), *this, batch1, batch2);
}

void detail::register_addmm_ops() {
  OpFamily("products").add<AddProduct<2>, AddProduct<3>>().add_composites({"addmv"});
}

}  // namespace retape
