#include "support/check.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;

TEST_CASE("views show the elements that PyTorch's do") {
  const Tensor x = arange(12).view({3, 4});
  CHECK_SAME(x.narrow(1, -3, 2), tensor({{1, 2}, {5, 6}, {9, 10}}));
  CHECK_SAME(x.diagonal(1), tensor({1, 6, 11}));
  CHECK_SAME(x.diagonal(1, 1, 0), tensor({4, 9}));
  CHECK(x.diagonal(INT64_MIN).shape() == Shape{0});
  CHECK_SAME(x[0].unfold(0, 3, 1), tensor({{0, 1, 2}, {1, 2, 3}}));
  CHECK_SAME(x.unflatten(1, {2, -1})[2], tensor({{8, 9}, {10, 11}}));
  CHECK_SAME(x.slice(0, 1, {}, INT64_MAX), tensor({{4, 5, 6, 7}}));

  const Tensor y = empty({2, 3, 4, 5});
  CHECK(y.movedim({0, -1}, {2, 0}).shape() == Shape{5, 3, 2, 4});
  CHECK(y.T().stride() == Strides{1, 5, 20, 60});
  CHECK(y.mT().shape() == Shape{2, 3, 5, 4});

  const auto grids = meshgrid({tensor({1, 2}), tensor({3, 4, 5})}, {GridIndexing::xy});
  CHECK_SAME(grids[0], tensor({{1, 2}, {1, 2}, {1, 2}}));
  CHECK_SAME(grids[1], tensor({{3, 3}, {4, 4}, {5, 5}}));
}

TEST_CASE("split, chunk and unbind cut as PyTorch does") {
  const auto sizes = [](const std::vector<Tensor>& parts) {
    Shape all;
    for (const Tensor& part : parts) all.push_back(part.size(0));
    return all;
  };
  CHECK(sizes(empty(7).split(3)) == Shape{3, 3, 1});
  CHECK(sizes(empty(7).split({7})) == Shape{7});
  CHECK_THROWS_AS(empty(8).split({7}), ShapeError);
  CHECK(sizes(split(empty(7), {size_t{3}, 4})) == Shape{3, 4});
  CHECK(sizes(empty(0).split(3)) == Shape{0});
  CHECK(sizes(empty(6).chunk(4)) == Shape{2, 2, 2});
  CHECK(sizes(empty(0).chunk(3)) == Shape{0, 0, 0});
  CHECK(empty({2, 0}).unbind(1).empty());

  const Tensor x = arange(6).view({2, 3});
  x.unbind(1)[2].neg_();
  x.chunk(2)[1].add_(10);
  CHECK_SAME(x, tensor({{0, 1, -2}, {13, 14, 5}}));
}

TEST_CASE("the parts of a split share one node, however many they are") {
  const Tensor x = ones(100, {.requires_grad = true});
  const std::vector<Tensor> parts = x.unbind();
  CHECK(parts[0].grad_fn() == parts[99].grad_fn());
  (parts[70] * 3 + parts[1]).backward();
  CHECK_SAME(x.grad().nonzero(), tensor({{1}, {70}}));
  CHECK(x.grad()[70].item<float>() == 3);
}

TEST_CASE("the gradient of a split is laid out as its parts' gradients are") {
  const Tensor x = zeros({2, 4, 3, 2}, {.requires_grad = true});
  const Tensor expected = arange(48.0).view({2, 3, 4, 2}).transpose(1, 2);
  const auto halves = expected.chunk(2, 1);
  const Tensor grad = autograd::grad(x.chunk(2, 1), {x},
                                     {.grad_outputs = {halves[0].clone(), halves[1].clone()}})[0];
  CHECK_SAME(grad, expected);
  CHECK(grad.stride() == expected.stride());
}

TEST_CASE("sizes and offsets beyond 32 bits hold") {
  constexpr int64_t width = (int64_t{1} << 31) + 5;
  const Tensor huge = tensor({{1.0}, {2.0}, {3.0}}).expand({3, width});
  CHECK(huge.numel() == 3 * width);
  CHECK(huge.view({3, 1, -1}).shape() == Shape{3, 1, width});
  CHECK(huge.view({3, 1, -1})[{2, 0, width - 1}].item<float>() == 3);
  CHECK(huge.chunk(2, 1)[1].size(1) == width / 2);
  CHECK_SAME(huge[{tensor({1}), tensor({width - 1})}], tensor({2.0}));
  CHECK_ERROR(ShapeError, "expand: shape", ones(1).expand({width * 2, width * 2}));
}

TEST_CASE("a tensor whose elements share cells can be filled, and takes no other write") {
  const Tensor column = tensor({{2.0}, {3.0}});
  CHECK_ERROR(ShapeError, "mul_: the tensor is expanded", column.expand({2, 4}).mul_(5));
  CHECK(values(column) == Values{2, 3});
  column.expand({2, 4}).fill_(7);
  CHECK(values(column) == Values{7, 7});

  const Tensor x = ones(12);
  CHECK_ERROR(ShapeError, "share one cell", x.unfold(0, 2, 1).mul_(2));
  CHECK_ERROR(ShapeError, "share one cell", x.as_strided({2, 3}, {4, 2}).mul_(2));
  // These rows interleave without meeting.
  x.as_strided({2, 3}, {3, 2}).mul_(2);
  CHECK(values(x.slice(0, 0, 8)) == Values{2, 1, 2, 2, 2, 2, 1, 2});
}

TEST_CASE("filling overlapping windows counts each cell once, and spares the gaps") {
  const Tensor x = leaf({1, 2, 3, 4, 5, 6});
  const Tensor value = leaf(0);
  const Tensor y = x * 1;
  y[Slice({}, {}, 2)].unfold(0, 2, 1).fill_(value);
  y.sum().backward();
  CHECK(values(y) == Values{0, 2, 0, 4, 0, 6});
  CHECK(values(x.grad()) == Values{0, 1, 0, 1, 0, 1});
  CHECK(values(value.grad()) == Values{3});
}

TEST_CASE("a write through as_strided keeps the gradient of cells outside its input") {
  const Tensor x = leaf({1, 2, 3});
  const Tensor y = x * 1;
  y[0].as_strided(2, 1).mul_(5);
  y.sum().backward();
  CHECK(values(x.grad()) == Values{5, 5, 1});
}

TEST_CASE("a wide source's gradient is not summed in its target's narrow dtype") {
  const Tensor source = ones({}, {.requires_grad = true});
  empty(257, {.dtype = bfloat16}).copy_(source).sum().backward();
  CHECK(values(source.grad()) == Values{257});
}

TEST_CASE("a source that overlaps its target is refused, or read before the write") {
  const Tensor m = tensor({{1.0, 10.0, 0.0}, {100.0, 1000.0, 0.0}});
  const Tensor dense = m.slice(1, 0, 2).clone();
  CHECK_ERROR(ValueError, "add_: an operand overlaps", dense.add_(dense.t()));
  const Tensor corner = m.slice(1, 0, 2);
  CHECK(values(corner.add_(corner.t())) == Values{2, 110, 110, 2000});
}

TEST_CASE("a write through a stepped slice reroutes the gradient") {
  const Tensor x = leaf({1, 2, 3, 4, 5});
  const Tensor patch = leaf({10, 20, 30});
  const Tensor base = x * 2;
  base[Slice({}, {}, 2)].copy_(patch);
  (base * base).sum().backward();
  CHECK(values(base) == Values{10, 4, 20, 8, 30});
  CHECK(values(x.grad()) == Values{0, 16, 0, 32, 0});
  CHECK(values(patch.grad()) == Values{20, 40, 60});
}

TEST_CASE("a saved view notices a write to its base") {
  const Tensor data = tensor({{1.0, 2.0}, {3.0, 4.0}});
  const Tensor loss = matmul(data.t(), ones({2, 1}, {.requires_grad = true})).sum();
  data.mul_(10);
  CHECK_ERROR(AutogradError, "changed in place by mul", loss.backward());
}

TEST_CASE("in-place views change every handle and keep the history right") {
  const Tensor x = leaf({{1, 2}, {3, 4}});
  const Tensor weights = tensor({{1, 10}, {100, 1000}});
  const Tensor y = x * 1;
  SUBCASE("recording") { Tensor(y).t_(); }
  SUBCASE("under NoGrad") {
    const NoGrad off;
    y.t_();
  }
  CHECK(values(y) == Values{1, 3, 2, 4});
  CHECK(y.unsqueeze_(0).shape() == Shape{1, 2, 2});
  (y * weights).sum().backward();
  CHECK(values(x.grad()) == Values{1, 100, 10, 1000});
}

TEST_CASE("a leaf changes its layout only under NoGrad, and stays a leaf") {
  const Tensor x = leaf({1, 2});
  const Tensor older = x[1];
  CHECK_ERROR(AutogradError, "unsqueeze_: a leaf", x.unsqueeze_(0));
  {
    const NoGrad off;
    x.unsqueeze_(0);
  }
  (x.sum() + older).backward();
  CHECK_SAME(x.grad(), tensor({{1, 2}}, x.options()));
}

TEST_CASE("detach_ ends a history for every handle") {
  const Tensor x = leaf({1, 2});
  const Tensor y = x * 3;
  const Tensor loss = y.sum();
  const Tensor stale = y[0];
  y.add_(x);
  Tensor(y).detach_();
  CHECK(y.is_leaf());
  CHECK_FALSE(y.requires_grad());
  (loss + stale).backward();
  CHECK(values(x.grad()) == Values{3, 3});
  CHECK_FALSE(x.detach_().requires_grad());
  CHECK(values(x.grad()) == Values{3, 3});
}

TEST_CASE("a result made under NoGrad takes recorded writes, even if it is a view inside") {
  const Tensor x = leaf({1, 2});
  Tensor buffer;
  {
    const NoGrad off;
    buffer = x.repeat(2);
  }
  buffer[Slice(1, 3)] *= x;
  buffer.sum().backward();
  CHECK(values(x.grad()) == Values{2, 1});
}

TEST_CASE("a view that cannot be made names the op that was called") {
  const Tensor x = ones({2, 3});
  CHECK_ERROR(ShapeError, "view_as: shape (4,) does not hold", x.view_as(ones(4)));
  CHECK_ERROR(ShapeError, "unflatten: shape (2, -1) does not hold the 3", x.unflatten(1, {2, -1}));
  CHECK_ERROR(ShapeError, "broadcast_to: shape (2, 3) cannot", x.broadcast_to({3, 3}));
  CHECK_ERROR(ShapeError, "broadcast_tensors: shapes", broadcast_tensors({x, ones(2)}));
  CHECK_ERROR(ShapeError, "narrow: a length of 3 from 1", x.narrow(1, 1, 3));
  CHECK_ERROR(IndexError, "narrow: start -4", x.narrow(1, -4, 0));
  CHECK_ERROR(ValueError, "diagonal: dims 1 and -1 are the same", x.diagonal(0, 1, -1));
  CHECK_ERROR(ShapeError, "unfold: a window of size 4", x.unfold(1, 4, 1));
  CHECK_ERROR(ValueError, "unfold: the step", x.unfold(1, 1, 0));
  CHECK_ERROR(IndexError, "movedim: dim 0 is listed twice", x.movedim({0, 1}, {0, -2}));
  CHECK_ERROR(ShapeError, "mT: expected matrices", ones(2).mT());
  CHECK_ERROR(ShapeError, "split: parts of sizes (4, -1)", x.split({4, -1}, 1));
  CHECK_ERROR(ValueError, "split: the size of a part", x.split(0));
  CHECK_ERROR(ValueError, "chunk: the number of chunks", x.chunk(0));
  CHECK_ERROR(IndexError, "unbind: a 0-d tensor", ones({}).unbind());
  CHECK_ERROR(DTypeError, "meshgrid: the tensors are", meshgrid({ones(2), arange(2)}));
  CHECK_ERROR(ShapeError, "reach past", x.as_strided_(7, 1));
  CHECK(x.shape() == Shape{2, 3});
}

}  // namespace
}  // namespace retape
