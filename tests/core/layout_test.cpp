#include "retape/core/make.h"
#include "retape/core/plan.h"
#include "support/check.h"

namespace retape {
namespace {

using namespace detail;
using Offsets = std::vector<int64_t>;

/// Where each element lies, in row-major order.
Offsets offsets_of(const Shape& shape, const Strides& strides) {
  Offsets offsets{0};
  for (int64_t d = 0; d < shape.size(); ++d) {
    Offsets finer;
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < shape[d]; ++i) finer.push_back(offset + i * strides[d]);
    }
    offsets = finer;
  }
  return offsets;
}

/// The only strides that could show `offsets` in `shape`: each dim's first step.
Strides first_steps(const Offsets& offsets, const Shape& shape) {
  Strides strides = contiguous_strides(shape);
  for (int64_t d = 0; d < shape.size(); ++d) strides[d] = shape[d] > 1 ? offsets[strides[d]] : 0;
  return strides;
}

Tensor laid_out(const Shape& shape, const Strides& strides, DType dtype = float32) {
  return make_strided(shape, strides, dtype, Device());
}

TEST_CASE("shapes are checked for sign, rank and overflow") {
  CHECK(checked_numel("op", {}) == 1);
  CHECK(checked_numel("op", {2, 0, 3}) == 0);
  CHECK(checked_numel("op", Shape::filled(max_rank, 1)) == 1);
  CHECK_ERROR(ShapeError, "op: sizes cannot be negative: (2, -1)", checked_numel("op", {2, -1}));
  CHECK_ERROR(ShapeError, "at most 64", checked_numel("op", Shape::filled(max_rank + 1, 1)));
  CHECK_ERROR(ShapeError, "64 bits", checked_numel("op", {0, INT64_MAX, 2}));
  CHECK(extent({2, 3}, {10, 2}) == 15);
  CHECK_ERROR(ShapeError, "64 bits", extent({3}, {INT64_MAX}));
}

TEST_CASE("dims wrap from the end") {
  CHECK(wrap_dim("op", -1, 3) == 2);
  CHECK(wrap_dim("op", -1, 0) == 0);
  CHECK_ERROR(IndexError, "op: dim 3 is out of range: expected -3 to 2", wrap_dim("op", 3, 3));
  CHECK_ERROR(IndexError, "twice", DimSet("op", {0, -3}, 3));
  CHECK_ERROR(IndexError, "0-d", zeros({}).size(0));
}

TEST_CASE("shapes broadcast from the right") {
  CHECK(broadcast_shapes("op", {5, 1, 3}, {4, 1}) == Shape{5, 4, 3});
  CHECK(broadcast_shapes("op", {1}, {0}) == Shape{0});
  CHECK_ERROR(ShapeError, "(2, 3) and (2,)", broadcast_shapes("op", {2, 3}, {2}));
  CHECK(broadcasts_to({1, 3}, {2, 2, 3}));
  CHECK_FALSE(broadcasts_to({2, 3}, {1, 3}));
}

TEST_CASE("a view's strides are found whenever there are any") {
  const Shape shapes[] = {{2, 3, 2}, {4, 3, 1}, {1, 2, 6}, {12, 1, 1}, {2, 1, 6}, {3, 2, 2}};
  const Offsets steps = {0, 1, 2, 3, 4, 6, 12};
  int wrong = 0;
  int views = 0;
  for (const Shape& shape : shapes) {
    for (size_t n = 0; n < steps.size() * steps.size() * steps.size(); ++n) {
      const Strides strides{steps[n % 7], steps[n / 7 % 7], steps[n / 49]};
      const Offsets offsets = offsets_of(shape, strides);
      for (const Shape& target : shapes) {
        const bool possible = offsets_of(target, first_steps(offsets, target)) == offsets;
        const std::optional<Strides> found = view_strides(shape, strides, target);
        wrong += (found ? offsets_of(target, *found) != offsets : possible) ? 1 : 0;
        views += found ? 1 : 0;
      }
    }
  }
  CHECK(wrong == 0);
  CHECK(views > 2000);
}

TEST_CASE("gaps and overlap are told apart") {
  CHECK(is_dense(laid_out({2, 3}, {1, 2})));
  CHECK_FALSE(is_dense(laid_out({2, 3}, {6, 2})));
  CHECK_FALSE(is_dense(laid_out({2, 3}, {0, 1})));
  CHECK_FALSE(may_overlap_itself({2, 3}, {6, 2}));
  CHECK(may_overlap_itself({2, 3}, {2, 1}));
  CHECK(may_overlap_itself({2}, {0}));
}

TEST_CASE("a result takes its operands' order of dims") {
  const Shape shape{2, 3, 4, 5};
  const Tensor last = laid_out(shape, channels_last_strides(shape));
  const Tensor bias = empty({3, 1, 1});
  CHECK(last.stride() == Strides{60, 1, 15, 3});
  CHECK(prefers_channels_last(last));
  CHECK(strides_like(shape, InputList(bias, last)) == last.stride());
  CHECK(strides_like(shape, InputList(empty(shape), last)) == Strides{60, 20, 5, 1});
  CHECK(strides_for(laid_out({2, 3}, {2, 8}), MemoryFormat::preserve) == Strides{1, 2});
}

/// The element offsets that a plan visits in one operand.
Offsets walk(const kernels::Plan& plan, int operand) {
  Shape sizes;
  Strides strides;
  for (int d = plan.rank - 1; d >= 0; --d) {
    sizes.push_back(plan.sizes[d]);
    strides.push_back(plan.strides[d][operand] / element_size(plan.operands[operand].dtype));
  }
  return offsets_of(sizes, strides);
}

TEST_CASE("a plan merges dims that every operand runs through evenly") {
  const Tensor permuted = laid_out({2, 3, 4}, {1, 8, 2});
  const kernels::Plan same(permuted.shape(), InputList(permuted, permuted, empty({})));
  CHECK(same.rank == 1);
  CHECK(same.sizes[0] == 24);
  CHECK(same.strides[0][2] == 0);

  const kernels::Plan with_row({2, 3, 4}, InputList(empty({2, 3, 4}), empty({4})));
  CHECK(with_row.rank == 2);
  CHECK(with_row.sizes[0] == 4);
  CHECK(with_row.sizes[1] == 6);
}

TEST_CASE("a plan walks its operands in step, in the written one's memory order") {
  const Tensor result = laid_out({2, 3}, {1, 2});
  const Tensor gappy = laid_out({2, 3}, {10, 3}, float64);
  const Tensor column = empty({2, 1}, {.dtype = uint8});
  const kernels::Plan plan({2, 3}, InputList(result, gappy, column));
  CHECK(plan.numel == 6);
  CHECK(walk(plan, 0) == Offsets{0, 1, 2, 3, 4, 5});
  CHECK(walk(plan, 1) == Offsets{0, 10, 3, 13, 6, 16});
  CHECK(walk(plan, 2) == Offsets{0, 1, 0, 1, 0, 1});
}

TEST_CASE("a reduction plan splits the input into kept and reduced dims") {
  const Tensor input = empty({2, 3, 2});
  const kernels::ReductionPlan plan(empty({2, 1, 2}), input, DimSet("op", 1, 3));
  CHECK(walk(plan.kept, 0) == Offsets{0, 1, 2, 3});
  CHECK(walk(plan.kept, 1) == Offsets{0, 1, 6, 7});
  CHECK(walk(plan.reduced, 0) == Offsets{0, 2, 4});
}

}  // namespace
}  // namespace retape
