// Block matrices, uneven splits, the positions in triangles, and products over chosen dims.

#include "support/check.h"

namespace retape::testing {

TEST_CASE("the positions in a triangle are those that tril and triu keep") {
  for (const int64_t rows : {0, 1, 4}) {
    for (const int64_t columns : {0, 2, 5}) {
      for (const int64_t offset : {INT64_MIN, -4L, -1L, 0L, 1L, 4L, INT64_MAX}) {
        const Tensor all = ones({rows, columns});
        CHECK_SAME(tril_indices(rows, columns, offset), all.tril(offset).nonzero().t());
        CHECK_SAME(triu_indices(rows, columns, offset), all.triu(offset).nonzero().t());
      }
    }
  }
  constexpr int64_t side = int64_t{1} << 40;
  CHECK_SAME(tril_indices(side, side, 1 - side), tensor({{side - 1}, {0}}));
  CHECK_SAME(triu_indices(side, 1, 0), tensor({{0}, {0}}));
  CHECK_ERROR(ShapeError, "tril_indices", tril_indices(side, side));
  CHECK_ERROR(ShapeError, "triu_indices", triu_indices(1, side, side - 1, {.dtype = int32}));
  CHECK_ERROR(ShapeError, "tril_indices", tril_indices(-1, 2));
}

TEST_CASE("tensor_split gives views, as many as it is asked for") {
  const Tensor x = arange(5);
  const auto sizes = [](const std::vector<Tensor>& parts) {
    Shape found;
    for (const Tensor& part : parts) found.push_back(part.numel());
    return found;
  };
  CHECK(sizes(x.tensor_split(4)) == Shape{2, 1, 1, 1});
  CHECK(sizes(tensor_split(x, tensor(7))) == Shape{1, 1, 1, 1, 1, 0, 0});
  CHECK(sizes(tensor_split(x, {4})) == Shape{4, 1});
  CHECK(sizes(tensor_split(x, tensor({-1, 1, 9}))) == Shape{4, 0, 4, 0});
  x.tensor_split(2)[1].zero_();
  CHECK_SAME(x, tensor({0, 1, 2, 0, 0}));
  CHECK_ERROR(ValueError, "tensor_split", x.tensor_split(0));
}

TEST_CASE("block_diag and cartesian_prod lay their tensors out") {
  CHECK_SAME(block_diag({tensor({1, 2}), zeros({1, 0}), tensor({{0.5}})}),
             tensor({{1.0, 2.0, 0.0}, {0.0, 0.0, 0.0}, {0.0, 0.0, 0.5}}));
  CHECK_ERROR(ShapeError, "block_diag", block_diag({ones({1, 1, 1})}));
  CHECK_SAME(cartesian_prod({tensor({1, 2}), tensor({3, 4})}),
             tensor({{1, 3}, {1, 4}, {2, 3}, {2, 4}}));
  CHECK(cartesian_prod({ones(0), ones(3)}).shape() == Shape{0, 2});
}

TEST_CASE("tensordot agrees with einsum") {
  manual_seed(0);
  const Tensor a = randint(-9, 9, {2, 3, 4});
  const Tensor b = randint(-9, 9, {4, 5, 3});
  CHECK_SAME(tensordot(a, b, 1), einsum("ijk,klm->ijlm", {a, b}));
  CHECK_SAME(tensordot(a, b, {-1, 1}, {0, 2}), einsum("ijk,klj->il", {a, b}));
  CHECK_SAME(tensordot(a, b, 0), einsum("ijk,lmn->ijklmn", {a, b}));
  CHECK_SAME(tensordot(ones({2, 0}), ones({0, 3}), 1), zeros({2, 3}));
  CHECK_SAME(tensordot(tensor(2), tensor(3), 0), tensor(6));
  CHECK_ERROR(ShapeError, "tensordot: dim", tensordot(a, b));
  CHECK_ERROR(Error, "tensordot", tensordot(a, b, {2, -1}, {0, 2}));
}

}  // namespace retape::testing
