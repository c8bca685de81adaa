#include "import/operator.h"
#include "retape/ops/linalg.h"

namespace retape::onnx {
namespace {

Kernel general_product(Node& n) {
  return [alpha = n.real("alpha", 1), beta = n.real("beta", 1), flips_a = n.flag("transA"),
          flips_b = n.flag("transB")](Call& c) {
    const Tensor a = flips_a && c[0].dim() > 1 ? c[0].mT() : c[0];
    const Tensor b = c[1];
    RETAPE_CHECK(b.dim() == 2, ShapeError, "its second input must be a matrix, got shape {}",
                 b.shape());
    const Tensor bias = beta == 0 ? Tensor() : c.optional(2);
    if (alpha == 1 && (beta == 1 || !bias.defined())) return linear(a, flips_b ? b : b.t(), bias);
    const Tensor product = a.matmul(flips_b ? b.t() : b) * alpha;
    return (bias.defined() ? product + bias * beta : product).to(a.dtype());
  };
}

}  // namespace

void add_product_operators(Operators& table) {
  table.add("Gemm", general_product, {.weights = inputs_at(0, 1, 2)});
  table.add("MatMul", [](Call& c) -> TensorList { return c[0].matmul(c[1]); },
            {.weights = inputs_at(0, 1)});
  table.add("Det", [](Call& c) -> TensorList { return linalg::det(c[0]); });
  table.add("Einsum", [](Node& n) -> Kernel {
    return [equation = n.text("equation")](Call& c) {
      const std::vector<Tensor> operands = c.all();
      const Tensor result = einsum(equation, operands);
      return is_integer(result.dtype()) ? result.to(operands[0].dtype()) : result;
    };
  });
}

}  // namespace retape::onnx
