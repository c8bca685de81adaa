#include "retape/ops/custom_op.h"
#include "support/check.h"

namespace retape {
namespace {

using namespace testing;

struct NarrowCopy {
  static constexpr const char* name = "narrow_copy";
  static constexpr AutocastRule autocast = AutocastRule::lower_precision;

  static Tensor compose(const Tensor& x) { return x.clone(); }
};

Tensor weights(const Shape& shape) { return randn(shape, {.requires_grad = true}); }

TEST_CASE("autocast runs products in 16 bits, whatever mixture it is given") {
  const Tensor x = randn({2, 3, 4});
  const Tensor w = weights({4, 4});
  const Tensor bias = weights(4);
  for (const DType dtype : {bfloat16, float16}) {
    const Tensor narrow = x.to(dtype);
    const Tensor expected = linear(narrow, w.to(dtype), bias.to(dtype));
    const Autocast mixed(x.device(), {.dtype = dtype});
    CHECK(autocast_dtype(x.device()) == dtype);
    CHECK_SAME(linear(x, w, bias), expected);
    CHECK_SAME(linear(narrow, w, bias), expected);
    for (const Tensor& y :
         {narrow.matmul(w), x.bmm(narrow.mT()), narrow[0].mv(bias), bias.addmm(narrow[0], w),
          einsum("bij,jk->bik", {narrow, w}), conv1d(narrow, weights({2, 3, 1}), weights(2)),
          conv_transpose1d(x, weights({3, 2, 1})),
          scaled_dot_product_attention(x, narrow, x, {.attn_mask = zeros({3, 3})})}) {
      CHECK(y.dtype() == dtype);
    }
  }
  CHECK_FALSE(autocast_dtype(x.device()));
  CHECK_ERROR(DTypeError, "convert one of them", x.to(bfloat16).matmul(w));
}

TEST_CASE("autocast runs losses in float32") {
  const Tensor x = rand({3, 4}).to(bfloat16);
  const Tensor y = rand({3, 4}).to(bfloat16);
  const Tensor classes = tensor({0, 3, 1});
  const Tensor expected = cross_entropy(x.to(float32), classes, {.weight = ones(4)});
  const Autocast mixed(x.device(), {.dtype = bfloat16});
  CHECK_SAME(cross_entropy(x, classes, {.weight = ones(4)}), expected);
  for (const Tensor& loss :
       {cross_entropy(x, y), nll_loss(x, classes), mse_loss(x, y), l1_loss(x, y),
        smooth_l1_loss(x, y), huber_loss(x, y), kl_div(x, y),
        binary_cross_entropy(x, y.to(float32)), binary_cross_entropy_with_logits(x, y)}) {
    CHECK(loss.dtype() == float32);
  }
  CHECK(softmax(x, 1).dtype() == (x.device().is_cpu() ? bfloat16 : float32));
  CHECK(layer_norm(x, 4, ones(4)).dtype() == (x.device().is_cpu() ? bfloat16 : float32));
}

TEST_CASE("what autocast widens gives float32, also where 16 bits would overflow") {
  const Tensor x = full(3, 300, {.dtype = float16});
  const Autocast mixed(x.device(), {.dtype = float16});
  CHECK_SAME(x.prod(), tensor(27e6F));
  CHECK(x.cross(ones(3)).dtype() == float32);
  CHECK(x.cross(x).dtype() == float16);
  if (x.device().is_cpu()) return;
  CHECK_SAME((x * 100).sum(), tensor(9e4F));
  CHECK_SAME(x.pow(2), full(3, 9e4));
  CHECK(pow(2, x).dtype() == float32);
}

TEST_CASE("autocast reads an op's rule, and not its name") {
  const auto mm = custom_op(
      "mm", [](const Tensor& x) { return x.clone(); }, [](const Context& c) { return c.grad(); });
  const Tensor x = ones(2);
  const Autocast mixed(x.device(), {.dtype = bfloat16});
  CHECK(mm(x).dtype() == float32);
  CHECK(call(NarrowCopy(), x).dtype() == bfloat16);
}

TEST_CASE("autocast leaves float64, integers, writes and other devices alone") {
  const Tensor x = ones({2, 2});
  const Autocast mixed(x.device(), {.dtype = bfloat16});
  CHECK(x.to(float64).mm(x.to(float64)).dtype() == float64);
  CHECK(x.to(int64).mm(x.to(int64)).dtype() == int64);
  CHECK(x.clone().addmm_(x, x).dtype() == float32);
  CHECK_ERROR(DTypeError, "convert one of them", x.clone().addmm_(x, x.to(bfloat16)));
  {
    const Autocast off(x.device(), {.enabled = false});
    CHECK(x.mm(x).dtype() == float32);
    CHECK_ERROR(DTypeError, "convert one of them", x.matmul(x.to(bfloat16)));
  }
  const Autocast elsewhere(x.device().is_cpu() ? "cuda" : "cpu", {.enabled = false});
  CHECK(x.mm(x).dtype() == bfloat16);
  CHECK_ERROR(DTypeError, "float16 or bfloat16", Autocast("cpu", {.dtype = float32}));
}

TEST_CASE("gradients under autocast have their parameters' dtype, and are close to float32's") {
  const Tensor x = randn({8, 4});
  const Tensor w = weights({3, 4});
  const Tensor classes = randint(0, 3, {8});
  const auto gradient = [&] {
    return autograd::grad({cross_entropy(linear(x, w), classes)}, {w})[0];
  };
  const Tensor exact = gradient();
  const Autocast mixed(x.device(), {.dtype = bfloat16});
  CHECK_CLOSE(gradient(), exact, {2e-2, 2e-2});
  CHECK_FALSE(gradient().equal(exact));
}

}  // namespace
}  // namespace retape
