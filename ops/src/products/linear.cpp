#include "bilinear.h"
#include "composition.h"
#include "families.h"
#include "products/gemm.h"
#include "retape/core/layout.h"
#include "retape/kernels/direct.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "shapes_fit.h"

namespace retape {
namespace {

Tensor as_matrix(const Tensor& x) {
  if (x.dim() == 2) return x;
  return x.dim() == 1 ? x.unsqueeze(0) : x.flatten(0, -2);
}

/// For a matrix of weights, and a bias with one value a feature if there is any.
struct Linear {
  static constexpr const char* name = "linear";
  static constexpr unsigned optional_inputs = 0b100;

  static Tensor forward(const Tensor& x, const Tensor& weight, const Tensor& bias) {
    detail::check_shapes_fit(name, x.shape().back() == weight.shape().back() &&
                                       (!bias.defined() || bias.numel() == weight.shape()[0]));
    Tensor rows = detail::gemm(as_matrix(x), kernels::direct::transposed(weight), bias);
    if (x.dim() == 2) return rows;
    Shape shape = x.shape();
    shape.back() = weight.size(0);
    return rows.view(shape);
  }
  static void save(Saver& saver) {
    if (saver.wants(0)) saver.input(1);
    if (saver.wants(1)) saver.input(0);
  }
  static TensorList backward(const Context& c) {
    if (!c.recording() && c.grad().dim() == 2 && !c.grad().is_complex()) {
      // In a small layer, the ops below would take as long as the products.
      const Tensor& g = c.grad();
      return {c.wants(0) ? detail::gemm(g, c.input(1)) : Tensor(),
              c.wants(1) ? detail::gemm(kernels::direct::transposed(g), c.input(0)) : Tensor(), g};
    }
    // A permuted gradient would otherwise be copied for each product.
    const Tensor g = c.grad().dim() > 2 ? c.grad().contiguous() : c.grad();
    return {c.wants(0) ? g.matmul(c.input(1).conj()) : Tensor(),
            c.wants(1) ? as_matrix(g).t().mm(as_matrix(c.input(0)).conj()) : Tensor(), g};
  }
  static TensorList tangent(const TangentContext& t) {
    const auto product = [](const Tensor& x, const Tensor& weight) {
      return call(Linear(), x, weight, Tensor());
    };
    return detail::sum_of_tangents(detail::product_tangent(t, 0, product),
                                   t.has(2) ? t.of(2) : Tensor());
  }
  static TensorList batch(const BatchContext& b) {
    if (!b.is_batched(1) && !b.is_batched(2))
      return call(Linear(), b.input(0), b.input(1), b.input(2));
    const Tensor& x = b.sample(0);
    Shape shape = x.shape();
    shape.back() = 1;
    const int64_t rows = detail::checked_numel(name, shape);
    shape.back() = b.sample(1).size(0);
    shape.insert(0, b.size());
    const Tensor matrices =
        b.is_batched(0) ? b.input(0).reshape({b.size(), rows, x.size(-1)}) : as_matrix(x);
    const Tensor product = matrices.matmul(b.input(1).mT());
    return (b.input(2).defined() ? product + b.aligned(2, 2) : product).reshape(shape);
  }
};

struct LinearCall {
  static constexpr const char* name = "linear";
  static constexpr AutocastRule autocast = AutocastRule::lower_precision;

  static Tensor compose(const Tensor& input, const Tensor& weight, const Tensor& bias) {
    RETAPE_CHECK(
        input.dim() > 0 && (weight.dim() == 1 || weight.dim() == 2) &&
            input.size(-1) == weight.size(-1),
        ShapeError,
        "linear: expected an input of (..., features) and a weight of (outputs, features), "
        "got {} and {}",
        input.shape(), weight.shape());
    detail::check_product_dtypes("linear", input, weight);
    if (bias.defined()) detail::check_product_dtypes("linear", input, bias);
    // The dtype check above accepts bool when there are no features. Adding a bool bias is still
    // refused.
    RETAPE_CHECK(!bias.defined() || bias.dtype() != bool_ || input.size(-1) > 0, DTypeError,
                 "linear: it is not defined for bool");
    if (weight.dim() == 2 && (!bias.defined() || bias.shape() == Shape(weight.size(0)))) {
      return call(Linear(), input, weight, bias);
    }
    Tensor product = input.matmul(weight.t());
    if (!bias.defined()) return product;
    RETAPE_CHECK(detail::broadcasts_to(bias.shape(), product.shape()), ShapeError,
                 "linear: a bias of shape {} does not broadcast to the result's shape {}",
                 bias.shape(), product.shape());
    return product + bias;
  }
};

}  // namespace

Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  return detail::call_composition(LinearCall(), input, weight, bias);
}

void detail::register_linear_ops() { OpFamily("layers").add<Linear>(); }

}  // namespace retape
