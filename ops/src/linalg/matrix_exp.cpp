// exp(A) = exp(A / 2^s)^(2^s), where s brings the norm below 1 and a Taylor series does the rest.
// Each squaring doubles the error, so all dtypes compute in double precision.

#include <array>

#include "families.h"
#include "linalg/matrices.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

/// The first term that is left out is below 1 / 20!, which is 4e-19.
constexpr int terms = 20;
constexpr int terms_in_group = 4;

constexpr auto coefficients = [] {
  std::array<double, terms> all = {1};
  for (int i = 1; i < terms; ++i) all[i] = all[i - 1] / i;
  return all;
}();

/// For square matrices, or for the upper halves [X Y] of matrices [[X, Y], [0, X]]. Products keep
/// that form, and take three of the eight products of blocks.
Tensor times(const Tensor& a, const Tensor& b) {
  const int64_t side = a.size(-2);
  if (a.size(-1) == side) return a.matmul(b);
  Tensor product = a.narrow(-1, 0, side).matmul(b);
  product.narrow(-1, side, side).add_(a.narrow(-1, side, side).matmul(b.narrow(-1, 0, side)));
  return product;
}

/// Horner's rule in A⁴ takes seven products instead of eighteen.
Tensor taylor_series(const Tensor& a) {
  std::array<Tensor, terms_in_group + 1> powers = {eye(a.size(-2), a.size(-1), a.options()), a};
  for (int i = 2; i <= terms_in_group; ++i) powers[i] = times(powers[i - 1], a);
  Tensor sum;
  for (int first = terms - terms_in_group; first >= 0; first -= terms_in_group) {
    sum = sum.defined() ? times(sum, powers.back()) : a.new_zeros(a.shape());
    for (int i = terms_in_group - 1; i >= 0; --i) {
      sum.add_(powers[i], {.alpha = coefficients[first + i]});
    }
  }
  return sum;
}

/// For each matrix, the exponent of the next power of two from its 1-norm, or 0 if there is none.
Tensor norm_exponents(const Tensor& a) {
  const Tensor norms = linalg::matrix_norm(a.detach(), 1, {-2, -1}, {.keepdim = true});
  return norms.log2_().ceil_().nan_to_num_({0, 0, 0});
}

/// For what `times` takes. The result is linear in Y, so X alone decides the number of squarings.
Tensor exponential(const Tensor& a) {
  const Tensor squarings = norm_exponents(a.narrow(-1, 0, a.size(-2))).clamp_min_(0);
  Tensor power = taylor_series(a * (-squarings).exp2());
  const auto most = squarings.max().item<int>();
  for (int done = 0; done < most; ++done) {
    power = where(squarings > done, times(power, power), power);
  }
  return power;
}

struct MatrixExp {
  static constexpr const char* name = "matrix_exp";
  static constexpr Batching batching = Batching::stacked;

  static Tensor forward(const Tensor& a) {
    if (a.numel() == 0) return empty_like(a);
    if (a.size(-1) == 1) return a.exp();
    return exponential(a.to(promote_types(a.dtype(), float64))).to(a.dtype());
  }
  static void save(Saver& saver) { saver.input(0); }
  /// The exponential of [[A*, g], [0, A*]] has the gradient in the place of g.
  static TensorList backward(const Context& c) {
    if (c.grad().numel() == 0) return c.grad();
    const DType wide = promote_types(c.dtype(0), float64);
    const Tensor a = adjoint(c.input(0)).to(wide);
    const Tensor grad = c.grad().to(wide);
    // A large gradient would otherwise ask for more squarings than A needs.
    const Tensor scale = norm_exponents(grad).clamp_(0, 1000).exp2_();
    const Tensor upper = cat({a, grad / scale}, -1);
    const int64_t side = a.size(-1);
    if (!c.recording()) return exponential(upper).narrow(-1, side, side) * scale;
    const Tensor block = cat({upper, cat({zeros_like(a), a}, -1)}, -2);
    return call(MatrixExp(), block).narrow(-2, 0, side).narrow(-1, side, side) * scale;
  }
};

}  // namespace

Tensor linalg::matrix_exp(const Tensor& a) {
  RETAPE_CHECK(is_inexact(a.dtype()), DTypeError,
               "matrix_exp: it is not defined for {}; convert the tensor with to()", a.dtype());
  RETAPE_CHECK(a.dim() >= 2 && a.size(-2) == a.size(-1), ShapeError,
               "matrix_exp: expected square matrices, got shape {}", a.shape());
  return call(MatrixExp(), a);
}

void detail::register_matrix_exp_ops() { OpFamily("linalg").add<MatrixExp>(); }

}  // namespace retape
