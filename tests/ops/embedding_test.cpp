#include "support/check.h"
#include "support/values.h"

namespace retape::testing {
namespace {

Tensor weight_grad(const Tensor& indices, const Tensor& grad, int64_t rows,
                   const EmbeddingOptions& options = {}, bool create_graph = false) {
  const Tensor weight = grad.new_zeros({rows, grad.size(-1)}).requires_grad_();
  return autograd::grad({embedding(indices, weight, options)}, {weight},
                        {.grad_outputs = {grad}, .create_graph = create_graph})[0];
}

}  // namespace

TEST_CASE("embedding reads rows for indices of any shape") {
  const Tensor weight = arange(6.0).view({3, 2});
  CHECK_SAME(embedding(tensor(2), weight), tensor({4.0, 5.0}));
  CHECK_SAME(embedding(tensor({{1}, {0}}), weight), tensor({{{2.0, 3.0}}, {{0.0, 1.0}}}));
  const Tensor none = zeros({0, 4}, {.dtype = int64});
  CHECK_SAME(weight_grad(none, zeros({0, 4, 2}), 3), zeros({3, 2}));
}

TEST_CASE("embedding sums the gradients of repeated indices, as its options say") {
  const Tensor indices = tensor({2, 0, 2, 3});
  const Tensor grad = tensor({{1.0}, {10.0}, {100.0}, {1000.0}});
  for (const bool recorded : {false, true}) {
    CHECK(values(weight_grad(indices, grad, 4, {}, recorded)) == Values{10, 0, 101, 1000});
    CHECK(values(weight_grad(indices, grad, 4, {.padding_idx = -1}, recorded)) ==
          Values{10, 0, 101, 0});
    CHECK(values(weight_grad(indices, grad, 4, {.scale_grad_by_freq = true}, recorded)) ==
          Values{10, 0, 50.5, 1000});
  }
  const Tensor same_row = zeros(1024, {.dtype = int64});
  CHECK(values(weight_grad(same_row, ones({1024, 1}).to(bfloat16), 1)) == Values{1024});
}

TEST_CASE("the gradient of embedding is right for long runs, at any thread count") {
  const Tensor indices = randint(0, 4, 700) * randint(0, 6, 700);
  const Tensor grad = randn({700, 130}, {.dtype = float64});
  const int threads = get_num_threads();
  set_num_threads(1);
  const Tensor alone = weight_grad(indices, grad, 16);
  set_num_threads(3);
  CHECK_SAME(weight_grad(indices, grad, 16), alone);
  set_num_threads(threads);
  CHECK_CLOSE(alone, one_hot(indices, 16).to(float64).t().mm(grad), {1e-11, 1e-11});
}

TEST_CASE("max_norm shortens the rows that are read, once") {
  const Tensor weight = leaf({{3, 4}, {6, 8}, {0.3, 0.4}});
  const Tensor rows = embedding(tensor({0, 2, 0}), weight, {.max_norm = 1});
  CHECK_CLOSE(weight, leaf({{0.6, 0.8}, {6, 8}, {0.3, 0.4}}));
  CHECK_CLOSE(rows, leaf({{0.6, 0.8}, {0.3, 0.4}, {0.6, 0.8}}));
  CHECK(weight.is_leaf());
}

TEST_CASE("embedding refuses bad operands, and leaves the weight") {
  const Tensor weight = full({3, 2}, 5.0);
  CHECK_ERROR(IndexError, "embedding: index -1", embedding(tensor({-1}), weight));
  CHECK_ERROR(IndexError, "embedding: index 3", embedding(tensor({0, 3}), weight, {.max_norm = 1}));
  CHECK_ERROR(IndexError, "padding_idx 3", embedding(tensor({0}), weight, {.padding_idx = 3}));
  CHECK_ERROR(DTypeError, "embedding: an index must be", embedding(ones(1), weight));
  CHECK_ERROR(ShapeError, "(rows, features)", embedding(tensor({0}), ones(3)));
  CHECK_SAME(weight, full({3, 2}, 5.0));
}

TEST_CASE("one_hot finds or checks the number of classes") {
  CHECK_SAME(one_hot(tensor({2, 0})), tensor({{0, 0, 1}, {1, 0, 0}}));
  CHECK_SAME(one_hot(tensor(1), 3), tensor({0, 1, 0}));
  CHECK_ERROR(IndexError, "one_hot: index 3", one_hot(tensor({3}), 3));
  CHECK_ERROR(IndexError, "one_hot: index -2", one_hot(tensor({-2})));
  CHECK_ERROR(ValueError, "needs num_classes", one_hot(zeros(0, {.dtype = int64})));
  CHECK_ERROR(DTypeError, "one_hot", one_hot(ones(2)));
}

}  // namespace retape::testing
