#include "composition.h"
#include "families.h"
#include "products/gemm.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

struct BilinearCall {
  static constexpr const char* name = "bilinear";
  static constexpr AutocastRule autocast = AutocastRule::promote;

  static void check(const Tensor& x1, const Tensor& x2, const Tensor& weight, const Tensor& bias) {
    RETAPE_CHECK(x1.dim() > 0 && x1.dim() == x2.dim() &&
                     x1.shape().sublist(0, x1.dim() - 1) == x2.shape().sublist(0, x2.dim() - 1),
                 ShapeError,
                 "bilinear: the inputs must differ only in their last dim, got shapes {} and {}",
                 x1.shape(), x2.shape());
    RETAPE_CHECK(
        weight.dim() == 3 && weight.size(1) == x1.size(-1) && weight.size(2) == x2.size(-1),
        ShapeError, "bilinear: expected a weight of (out features, {}, {}), got shape {}",
        x1.size(-1), x2.size(-1), weight.shape());
    RETAPE_CHECK(!bias.defined() || bias.shape() == Shape(weight.size(0)), ShapeError,
                 "bilinear: expected a bias for each of {} out features, got shape {}",
                 weight.size(0), bias.shape());
    for (const Tensor* other : {&x2, &weight, &bias}) {
      if (other->defined()) detail::check_product_dtypes(name, x1, *other);
    }
  }

  static Tensor compose(const Tensor& input1, const Tensor& input2, const Tensor& weight,
                        const Tensor& bias) {
    check(input1, input2, weight, bias);
    const DType wide = detail::widened(weight.dtype());
    const Tensor x1 = input1.to(wide);
    const Tensor x2 = input2.to(wide);
    const Tensor w = weight.to(wide);
    // Either way is one matrix product. The one with the smaller intermediate is taken.
    Tensor result;
    if (w.size(0) > w.size(2)) {
      result = linear((x1.unsqueeze(-1) * x2.unsqueeze(-2)).flatten(-2), w.flatten(1));
    } else {
      const Tensor halves = linear(x2, w.flatten(0, 1)).unflatten(-1, {w.size(0), w.size(1)});
      result = (halves * x1.unsqueeze(-2)).sum(-1);
    }
    return (bias.defined() ? result + bias.to(wide) : result).to(weight.dtype());
  }
};

}  // namespace

Tensor bilinear(const Tensor& input1, const Tensor& input2, const Tensor& weight,
                const Tensor& bias) {
  return detail::call_composition(BilinearCall(), input1, input2, weight, bias);
}

void detail::register_bilinear_ops() { OpFamily("layers").add_composites({"bilinear"}); }

}  // namespace retape
