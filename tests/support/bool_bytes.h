#pragma once

#include "retape/core/make.h"
#include "support/check.h"

namespace retape::testing {

/// The same elements as another dtype of their size.
inline Tensor reinterpreted(const Tensor& x, DType dtype) {
  return detail::make_over(x.impl().storage, dtype, x.shape(), x.stride(), x.storage_offset());
}

/// A copy of a mask whose true bytes are above 1. Some have no bit in common, and sum to 256.
inline Tensor with_odd_bytes(const Tensor& mask) {
  const Tensor bytes = tensor({128, 255, 2, 254, 128, 3, 64}, {uint8, mask.device()});
  const Tensor turns = arange(mask.numel(), {.device = mask.device()}) % bytes.numel();
  return reinterpreted(bytes.index_select(0, turns).view(mask.shape()) * mask, bool_);
}

/// For a comparison that does not rely on the reading of bools.
inline Tensor as_numbers(const Tensor& x) {
  return x.dtype() == bool_ ? reinterpreted(x, uint8).clamp_max(1) : x;
}

/// Puts two matrices of the same bools through each kernel that reads any.
inline void check_true_bytes_are_alike(const Tensor& clean, const Tensor& odd) {
  const Tensor values = randn({clean.size(0), clean.size(1)}).to(clean.device());
  const Tensor queries = randn({1, 1, clean.size(0), 4}).to(clean.device());
  const Tensor keys = randn({1, 1, clean.size(1), 4}).to(clean.device());
  const Tensor targets = randint(0, clean.size(1), clean.shape()).to(clean.device());
  const auto results = [&](const Tensor& m) {
    std::vector<Tensor> all{m == m.flip(1),
                            m & m.flip(0),
                            m ^ m.flip(1),
                            ~m,
                            m * values,
                            where(m, values, 0),
                            values.masked_select(m),
                            m.nonzero(),
                            m.sum(),
                            m.sum(0),
                            m.all(1),
                            m.cumsum(1),
                            m.max(1).indices,
                            m.argsort(1, {.stable = true}),
                            m.T().contiguous(),
                            m.scatter_add(1, targets, m),
                            scaled_dot_product_attention(queries, keys, keys, {.attn_mask = m})};
    for (const DType dtype : {uint8, int32, int64, bfloat16, float32, float64, complex64}) {
      all.push_back(m.to(dtype));
    }
    return all;
  };
  const std::vector<Tensor> expected = results(clean);
  const std::vector<Tensor> actual = results(odd);
  for (size_t i = 0; i < actual.size(); ++i) {
    CAPTURE(i);
    CHECK_SAME(as_numbers(actual[i]), as_numbers(expected[i]));
  }
}

}  // namespace retape::testing
