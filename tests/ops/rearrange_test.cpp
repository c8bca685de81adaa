#include "retape/ops/linalg.h"
#include "support/check.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;

TEST_CASE("joins promote, and pass over tensors of shape (0,)") {
  const Tensor x = tensor({{1, 2}, {3, 4}});
  CHECK_SAME(cat({x, x.t()}, 1), tensor({{1, 2, 1, 3}, {3, 4, 2, 4}}));
  CHECK_SAME(cat({empty(0), x}, -1), x.to(float32));
  CHECK_SAME(cat({tensor({true}), tensor({0.5})}), tensor({1.0, 0.5}));
  CHECK_SAME(stack({x[0], x[1] * 0.5}, 1), tensor({{1.0, 1.5}, {2.0, 2.0}}));
  CHECK_SAME(hstack({tensor(0), x[1]}), tensor({0, 3, 4}));
  CHECK_SAME(vstack({x[1], x}), tensor({{3, 4}, {1, 2}, {3, 4}}));
  CHECK(cat({x}).data_ptr() != x.data_ptr());
}

TEST_CASE("repeats") {
  const Tensor x = tensor({{1, 2}, {3, 4}});
  CHECK_SAME(x[0].repeat({2, 2}), tensor({{1, 2, 1, 2}, {1, 2, 1, 2}}));
  CHECK_SAME(x.t().tile(2), tensor({{1, 3, 1, 3}, {2, 4, 2, 4}}));
  CHECK(x.repeat({0, 3}).shape() == Shape{0, 6});
  CHECK(x.repeat({1, 1}).data_ptr() != x.data_ptr());
  CHECK_SAME(x.t().repeat_interleave(2), tensor({1, 1, 3, 3, 2, 2, 4, 4}));
  CHECK_SAME(x.repeat_interleave(tensor({1, 2}), 0), tensor({{1, 2}, {3, 4}, {3, 4}}));
  CHECK_SAME(arange(50).repeat_interleave(3), floor_divide(arange(150), 3));
  CHECK_SAME(arange(5).repeat_interleave(tensor({0, 2, 0, 1, 0})), tensor({1, 1, 3}));
}

TEST_CASE("flip reverses every dtype, also where the copy goes by tiles") {
  const Tensor x = arange(70 * 90).view({70, 90}) % 101;
  const Tensor rows = arange(69, -1, -1).unsqueeze(1);
  for (int dtype = 0; dtype < dtype_count; ++dtype) {
    const Tensor y = x.to(static_cast<DType>(dtype));
    CHECK_SAME(y.flip({0, 1}), y[{rows, arange(89, -1, -1)}]);
    CHECK_SAME(y.t().flip(1), y[{rows, arange(90)}].t());
  }
  CHECK_SAME(tensor(3).flip(0), tensor(3));
}

TEST_CASE("roll, triangles and diag") {
  const Tensor x = arange(1, 7).view({2, 3});
  CHECK_SAME(x.roll(1), tensor({{6, 1, 2}, {3, 4, 5}}));
  CHECK_SAME(x.roll({3, -7}, {0, 1}), tensor({{5, 6, 4}, {2, 3, 1}}));
  CHECK_SAME(x.tril(), tensor({{1, 0, 0}, {4, 5, 0}}));
  CHECK_SAME(x.triu(1), tensor({{0, 2, 3}, {0, 0, 6}}));
  CHECK_SAME(x.tril(INT64_MAX), x);
  CHECK_SAME(x.triu(INT64_MAX), zeros_like(x));
  CHECK_SAME(full({2, 2}, nan).triu_(1), tensor({{0.0, nan}, {0.0, 0.0}}));
  CHECK_SAME(x.diag(1), tensor({2, 6}));
  CHECK_SAME(tensor({7, 8}).diag(-1), tensor({{0, 0, 0}, {7, 0, 0}, {0, 8, 0}}));
}

TEST_CASE("a triangle's edge is exact beyond the integers that floats hold") {
  constexpr int64_t far = (1 << 24) + 1;
  CHECK(ones({1, far + 3}, {.dtype = bool_}).triu(far).sum().item<int64_t>() == 3);
}

TEST_CASE("channels_last is kept where PyTorch keeps it") {
  const Tensor x = rand({2, 3, 4, 5}).contiguous(MemoryFormat::channels_last);
  for (const Tensor& kept : std::vector<Tensor>{
           x.clone(), x.to(float64), x.flip(0), x.roll(1, 0), cat(x.chunk(2, 1), 1), x[arange(2)],
           x.index_put({arange(1)}, 1), zeros_like(x), rand_like(x), x + 1}) {
    CHECK(kept.stride() == Strides{60, 1, 15, 3});
  }
  CHECK(stack({x, x}).stride() == Strides{120, 60, 1, 15, 3});
  CHECK_SAME(stack({x, -x}, 2).select(2, 1), -x);
  CHECK(cat({x, x.contiguous()}).is_contiguous());
}

TEST_CASE("diag_embed refuses to add a dim beyond the limit") {
  CHECK_ERROR(ShapeError, "at most 64 dims, got 65", diag_embed(ones(Shape::filled(max_rank, 1))));
}

TEST_CASE("a copy that cannot be made names the op that was called") {
  const Tensor x = ones({2, 3});
  CHECK_ERROR(ShapeError,
              "cat: shapes must agree in every dim but 0: got (2, 3) and, as tensor 2, (3, 2)",
              cat({x, x, x.t()}));
  CHECK_ERROR(ShapeError, "hstack: shapes must agree", hstack({x, x[0]}));
  CHECK_ERROR(ShapeError, "use stack", cat({ones({}), ones({})}));
  CHECK_ERROR(ShapeError, "stack: shapes must be equal", stack({x, x[0]}));
  CHECK_ERROR(ValueError, "vstack: it needs at least one", vstack({}));
  CHECK_ERROR(ValueError, "cat: tensor 1 is undefined", cat({x, Tensor()}));
  CHECK_ERROR(ShapeError, "repeat: (2,) has fewer dims", x.repeat(2));
  CHECK_ERROR(ValueError, "tile: repeats cannot be negative", x.tile(-1));
  CHECK_ERROR(ShapeError, "more than 64 bits", x.tile(INT64_MAX));
  CHECK_ERROR(ValueError, "cannot be negative", x.repeat_interleave(tensor({2, -1}), 0));
  CHECK_ERROR(ShapeError, "add up to 4, but output_size is 3", x.repeat_interleave(2, 0, {3}));
  CHECK_ERROR(IndexError, "flip: dim 1 is listed twice", x.flip({1, -1}));
  CHECK_ERROR(ShapeError, "roll: expected a shift for each dim", x.roll({1, 2}, 0));
  CHECK_ERROR(ShapeError, "tril: expected at least 2 dims", x[0].tril());
  CHECK_ERROR(AutogradError, "triu_: a leaf", leaf({{1, 2}}).triu_());
  CHECK_ERROR(ShapeError, "diag: expected 1 or 2 dims", ones({}).diag());
}

}  // namespace
}  // namespace retape
