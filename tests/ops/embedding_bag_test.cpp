#include "support/check.h"
#include "support/values.h"

namespace retape::testing {

TEST_CASE("embedding_bag reduces bags of very unequal sizes as a loop over them does") {
  const std::vector<int64_t> bounds = {0, 0, 70, 71, 71, 75, 80, 97, 97};
  const Tensor weight = randn({200, 3}, {.dtype = float64, .requires_grad = true});
  const Tensor indices = randint(0, 200, 100);
  const Tensor seed = randn({8, 3}, {.dtype = float64});
  const auto gradient = [&](const Tensor& y) {
    return autograd::grad({(y * seed).sum()}, {weight})[0];
  };
  for (const auto mode : {EmbeddingBagMode::sum, EmbeddingBagMode::mean, EmbeddingBagMode::max}) {
    std::vector<Tensor> each;
    for (size_t i = 1; i < bounds.size(); ++i) {
      const Tensor rows = embedding(indices.slice(0, bounds[i - 1], bounds[i]), weight);
      const bool sums = mode == EmbeddingBagMode::sum || rows.numel() == 0;
      each.push_back(sums                            ? rows.sum(0)
                     : mode == EmbeddingBagMode::max ? rows.amax(0)
                                                     : rows.mean(0));
    }
    const Tensor bags =
        embedding_bag(indices, weight, tensor(bounds), {.mode = mode, .include_last_offset = true});
    CHECK_CLOSE(bags, stack(each), {1e-13, 1e-13});
    CHECK_CLOSE(gradient(bags), gradient(stack(each)), {1e-13, 1e-13});
  }
}

TEST_CASE("embedding_bag gives zeros for bags without rows, whatever the padding row holds") {
  const Tensor weight = tensor({{nan}, {-2.0}});
  const Tensor none = zeros(0, {.dtype = int64});
  for (const auto mode : {EmbeddingBagMode::sum, EmbeddingBagMode::mean, EmbeddingBagMode::max}) {
    const EmbeddingBagOptions options = {.mode = mode, .padding_idx = 0};
    CHECK(values(embedding_bag(tensor({{0, 0}, {0, 1}}), weight, {}, options)) == Values{0, -2});
    CHECK(values(embedding_bag(tensor({0, 0, 1}), weight, tensor({0, 1}), options)) ==
          Values{0, -2});
    CHECK_SAME(embedding_bag(none, weight, tensor({0, 0}), {.mode = mode}), zeros({2, 1}));
    CHECK_SAME(embedding_bag(none.view({2, 0}), weight, {}, {.mode = mode}), zeros({2, 1}));
    CHECK_SAME(embedding_bag(tensor({1}), weight, none, options), zeros({0, 1}));
  }
}

TEST_CASE("embedding_bag scales a gradient by how often its index occurs in the whole input") {
  const Tensor weight = zeros({4, 1}, {.requires_grad = true});
  const Tensor bags = embedding_bag(tensor({3, 1, 1, 0, 1}), weight, tensor({0, 3}),
                                    {.scale_grad_by_freq = true, .mode = EmbeddingBagMode::sum});
  bags.backward(tensor({{3.0}, {6.0}}));
  CHECK(values(weight.grad()) == Values{6, 4, 0, 3});
}

TEST_CASE("embedding_bag refuses offsets and options that make no sense") {
  const Tensor weight = ones({2, 2});
  const Tensor indices = tensor({0, 1, 1});
  for (const Tensor& offsets : {tensor({1, 2}), tensor({0, 2, 1}), tensor({0, 4})}) {
    CHECK_ERROR(ValueError, "the offsets must", embedding_bag(indices, weight, offsets));
  }
  CHECK_ERROR(ShapeError, "1-d offsets", embedding_bag(indices, weight));
  CHECK_ERROR(ValueError, "the mode sum",
              embedding_bag(indices, weight, tensor({0}), {.per_sample_weights = ones(3)}));
  CHECK_ERROR(IndexError, "out of range", embedding_bag(tensor({{2}}), weight));
}

}  // namespace retape::testing
