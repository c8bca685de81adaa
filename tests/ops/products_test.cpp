#include <complex>

#include "support/check.h"
#include "support/values.h"

namespace retape::testing {

TEST_CASE("the small products") {
  const Tensor a = tensor({{1, 2}, {3, 4}});
  const Tensor v = tensor({5, -1});
  CHECK_SAME(mv(a, v), tensor({3, 11}));
  CHECK_SAME(dot(v, v), tensor(26));
  CHECK_SAME(dot(tensor({std::complex(0.0, 1.0)}), tensor({std::complex(0.0, 1.0)})),
             tensor(std::complex(-1.0, 0.0)));
  CHECK_SAME(outer(v, tensor({1.0, 2.0})), tensor({{5.0, 10.0}, {-1.0, -2.0}}));
  CHECK_SAME(kron(a, v), tensor({{5, -1, 10, -2}, {15, -3, 20, -4}}));
  CHECK_SAME(kron(tensor(2), tensor(3)), tensor(6));
  CHECK_SAME(trace(a.to(int8)), tensor(5));
  CHECK_SAME(retape::cross(tensor({{1, 2, 3}}), tensor({{4, 5, 6}, {1, 0, 0}})),
             tensor({{-3, 6, -3}, {0, 3, -2}}));

  CHECK_ERROR(ShapeError, "mv: expected a matrix and a vector", mv(a, a));
  CHECK_ERROR(ShapeError, "dot: inner sizes differ", dot(ones(2), ones(3)));
  CHECK_ERROR(DTypeError, "dot: the operands are int64 and float32", dot(v, ones(2)));
  CHECK_ERROR(ShapeError, "outer: expected two vectors", outer(a, v));
  CHECK_ERROR(ShapeError, "trace: expected a matrix", trace(v));
  CHECK_ERROR(ShapeError, "cross: shape (2, 2) has no dim of size 3", retape::cross(a, a));
  CHECK_ERROR(ShapeError, "cross: expected equal ranks", retape::cross(ones(3), ones({3, 3})));
}

TEST_CASE("a product over an inner size of zero is zero") {
  full({2, 1, 2}, 77.0);
  const Tensor left = ones({2, 1, 0}, {.requires_grad = true});
  const Tensor product = matmul(left, ones({2, 0, 2}));
  product.sum().backward();
  CHECK_SAME(product, zeros({2, 1, 2}));
  CHECK(left.grad().shape() == left.shape());
  CHECK_SAME(addmm(ones(2), ones({1, 0}), ones({0, 2}), {.beta = 3}), full({1, 2}, 3.0));
  CHECK_SAME(mm(full({1, 0}, true), full({0, 1}, true)), tensor({{false}}));
  CHECK_SAME(einsum("i,i", {ones(1), ones(0)}), tensor(0.0));
}

TEST_CASE("a matrix that serves a stack has its gradient rounded once") {
  const Tensor matrix = ones({1, 1}, {.dtype = bfloat16, .requires_grad = true});
  const Tensor stack = tensor({{{256, 1}}, {{-256, 0}}}, {.dtype = bfloat16});
  CHECK_SAME(matmul(matrix, stack), stack);
  matmul(matrix, stack).sum().backward();
  CHECK_SAME(matrix.grad(), ones_like(matrix));
}

TEST_CASE("addmm and baddbmm scale their terms, and skip those scaled by zero") {
  const Tensor a = tensor({{1.0, 2.0}, {3.0, 4.0}});
  const Tensor nans = full({2, 2}, nan);
  CHECK_SAME(addmm(a[0], a, a), a[0] + mm(a, a));
  CHECK_SAME(addmm(nans, a, a, {.beta = 0, .alpha = 2}), 2 * mm(a, a));
  CHECK_SAME(addmm(a, nans, a, {.alpha = 0}), a);
  CHECK_SAME(baddbmm(a[0], a.expand({3, 2, 2}), a.expand({3, 2, 2})),
             addmm(a[0], a, a).expand({3, 2, 2}));
  const Tensor ten = tensor({{10}});
  CHECK_SAME(addmm(ten, ten, ten, {.beta = 0.5, .alpha = 2.5}), tensor({{200}}));

  const Tensor target = a.clone();
  CHECK_SAME(target.addmm_(target, target.t()), a + mm(a, a.t()));
  const Tensor row = ones(2);
  CHECK_ERROR(ShapeError, "addmm_: the tensor has shape (2", row.addmm_(a, a));
  CHECK_SAME(row, ones(2));
  CHECK_ERROR(ShapeError, "addmm: an input of shape (3", addmm(ones(3), a, a));
  CHECK_ERROR(DTypeError, "addmm: the operands", addmm(ten, a, a));
  CHECK_ERROR(ShapeError, "baddbmm: expected 3 dims", baddbmm(a, a, a));
  CHECK_ERROR(ValueError, "addmm: the number", addmm(a, a, a, {.beta = std::complex(0.0, 1.0)}));
}

TEST_CASE("einsum agrees with the ops that it generalises") {
  manual_seed(0);
  const auto any = [](const Shape& shape) { return randint(-5, 5, shape); };
  const Tensor a = any({2, 3});
  const Tensor b = any({3, 4});
  const Tensor c = any({4, 5});
  const Tensor cube = any({3, 2, 3});
  const Tensor stack = any({5, 1, 2, 3});
  const Tensor other = any({6, 3, 4});
  CHECK_SAME(einsum("ij,jk", {a, b}), mm(a, b));
  CHECK_SAME(einsum(" i j , j k -> k i ", {a, b}), mm(a, b).t());
  CHECK_SAME(einsum("aZ", {a}), a.t());
  CHECK_SAME(einsum("ij,kl,jk->il", {a, c, b}), mm(mm(a, b), c));
  CHECK_SAME(einsum("ij,jk->", {a, b}), mm(a, b).sum());
  CHECK_SAME(einsum("ij,ij,ij->j", {a, a, a}), (a * a * a).sum(0));
  CHECK_SAME(einsum("i,j->ji", {a[0], b[0]}), outer(b[0], a[0]));
  CHECK_SAME(einsum("iji->ji", {cube}), cube.diagonal(0, 0, 2));
  CHECK_SAME(einsum("i...i", {cube}), cube.diagonal(0, 0, 2).sum(1));
  CHECK_SAME(einsum("...ij,...jk", {stack, other}), matmul(stack, other));
  CHECK_SAME(einsum("...ij,...jk->k...", {stack, other}),
             matmul(stack, other).sum(2).movedim(-1, 0));
  CHECK_SAME(einsum("...i->i", {stack}), stack.sum({0, 1, 2}));
  CHECK_SAME(einsum("ij,ij->i", {a, a.slice(1, 0, 1)}), (a * a.slice(1, 0, 1)).sum(1));
  CHECK_SAME(einsum("ij,jk->ik", {a.slice(0, 0, 1), b}), mm(a.slice(0, 0, 1), b));
  CHECK_SAME(einsum(",ij->...ij", {tensor(2), a}), 2 * a);
  CHECK(einsum("ij->ji", {a}).data_ptr() == a.data_ptr());
}

TEST_CASE("einsum says what is wrong with an equation") {
  const Tensor a = ones({2, 3});
  CHECK_ERROR(ValueError, "names 2 operands, but there are 1", einsum("ij,jk", {a}));
  CHECK_ERROR(ValueError, "but there are 0", einsum("", {}));
  CHECK_ERROR(ValueError, "character 1 of \"i1\"", einsum("i1", {a}));
  CHECK_ERROR(ValueError, "neither a letter nor", einsum("ij->i->j", {a}));
  CHECK_ERROR(ValueError, "neither a letter nor", einsum("..j", {a}));
  CHECK_ERROR(ValueError, "more than one ellipsis", einsum("...i...", {a}));
  CHECK_ERROR(ValueError, "subscript k is in the output", einsum("ij->k", {a}));
  CHECK_ERROR(ValueError, "subscript i is repeated in the output", einsum("ij->ii", {a}));
  CHECK_ERROR(ShapeError, "names 1 dims, but operand 0 has shape (2, 3)", einsum("i", {a}));
  CHECK_ERROR(ShapeError, "subscript i is repeated in operand 0", einsum("ii", {a}));
  CHECK_ERROR(ShapeError, "subscript j has size 2 in operand 1", einsum("ij,jk", {a, a}));
  CHECK_ERROR(ShapeError, "dim -2 of the ellipsis", einsum("...,...", {a, a.t()}));
  CHECK_ERROR(DTypeError, "einsum: the operands", einsum("ij,ij", {a, a.to(float64)}));
}

TEST_CASE("cdist is the norm of every difference, by blocks and by products") {
  manual_seed(0);
  const Tensor a = randn({2, 90, 20}, {.dtype = float64, .requires_grad = true});
  const Tensor b = randn({70, 20}, {.dtype = float64, .requires_grad = true});
  const Tensor weights = randn({2, 90, 70}, {.dtype = float64});
  for (const double p : {0.5, 1.0, 2.0, 3.0, inf}) {
    CAPTURE(p);
    const Tensor actual = cdist(a, b, {.p = p});
    const Tensor expected = (a.unsqueeze(-2) - b).norm(p, -1);
    CHECK_CLOSE(actual, expected, {1e-12, 0});
    const auto grads = autograd::grad({(actual * weights).sum()}, {a, b});
    const auto expected_grads = autograd::grad({(expected * weights).sum()}, {a, b});
    for (const int i : {0, 1}) CHECK_CLOSE(grads[i], expected_grads[i], {1e-9, 1e-9});
  }
  CHECK_SAME(cdist(tensor({{1.0, 2.0}}), tensor({{1.0, 3.0}}), {.p = 0}), tensor({{1.0}}));
  CHECK_SAME(cdist(ones({2, 0}), ones({1, 0}), {.p = inf}), zeros({2, 1}));
  const Tensor far = full({30, 1}, 1e9, {.dtype = float64});
  CHECK_SAME(cdist(far, far + 1, {.compute_mode = CdistMode::donot_use_mm_for_euclid_dist}),
             ones({30, 30}, far.options()));
  CHECK_ERROR(DTypeError, "cdist: float16 is only", cdist(b.to(float16), b.to(float16), {.p = 1}));
  CHECK_ERROR(ShapeError, "cdist: expected matrices", cdist(a, b.t()));
  CHECK_ERROR(ValueError, "cdist: p must be at least 0", cdist(a, b, {.p = -1}));
  CHECK_ERROR(DTypeError, "cdist: expected floating", cdist(b.to(int64), b.to(int64)));
}

TEST_CASE("a point is at no distance from itself, and that has no gradient") {
  manual_seed(0);
  for (const int64_t count : {3, 60}) {
    for (const DType dtype : {float32, float64}) {
      const Tensor x = (randn({count, 33}, {.dtype = dtype}) + 100).requires_grad_();
      const Tensor to_itself = cdist(x, x).diagonal();
      to_itself.sum().backward();
      CHECK_SAME(to_itself, zeros(count, x.options()));
      CHECK_SAME(x.grad(), zeros_like(x));
    }
  }
}

TEST_CASE("kron of tall matrices has each product in its place") {
  const Tensor a = randn({2, 9, 3}, {.dtype = float64, .requires_grad = true});
  const Tensor b = randn({8, 5}, {.dtype = float64, .requires_grad = true});
  const Tensor actual = kron(a, b);
  const Tensor expected = (a.view({2, 9, 1, 3, 1}) * b.view({8, 1, 5})).reshape({2, 72, 15});
  CHECK_SAME(actual, expected);
  const Tensor weights = randn_like(actual);
  for (const Tensor& x : {a, b}) {
    const auto slope = [&](const Tensor& y) {
      return autograd::grad({(y * weights).sum()}, {x}, {.retain_graph = true})[0];
    };
    CHECK_CLOSE(slope(actual), slope(expected), {1e-12, 1e-12});
  }
}

}  // namespace retape::testing
