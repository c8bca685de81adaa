#include <cmath>

#include "ops/against_reference.h"
#include "retape/core/memory.h"
#include "retape/core/threads.h"
#include "retape/ops/autocast.h"

namespace retape::testing {
namespace {

Tensor attend(const Operands& x, const AttentionOptions& options = {}) {
  return scaled_dot_product_attention(x[0], x[1], x[2], options);
}

Tensor defined_attention(const Operands& x, const Operand& added = 0) {
  const Tensor scores = x[0].matmul(x[1].mT()) / std::sqrt(x[0].size(-1));
  return scores.add(added).softmax(-1).matmul(x[2]);
}

Tensor as_terms(const Tensor& allowed) { return allowed.to(Device(), float64).log(); }

Tensor causal_terms(const Operands& x) {
  return as_terms(ones({x[0].size(-2), x[1].size(-2)}).tril());
}

/// As a transformer cuts them from one row a position.
Tensor heads(int64_t batch, int64_t count, int64_t positions, int64_t width,
             DType dtype = float32) {
  return randn({batch, positions, count + 1, width}, {.dtype = dtype}).slice(2, 1).transpose(1, 2);
}

}  // namespace

TEST_CASE("a query whose keys are all masked gives zeros, and no NaN in any gradient") {
  const Tensor allowed = tensor({{true, true}, {false, false}});
  for (const Tensor& mask : {allowed, allowed.to(float32).log()}) {
    for (const bool create_graph : {false, true}) {
      const Tensor q = tensor({{1.0, 0.0}, {0.0, 1.0}}, {.requires_grad = true});
      const Tensor k = tensor({{1.0, 1.0}, {1.0, -1.0}}, {.requires_grad = true});
      const Tensor v = tensor({{2.0, 4.0}, {6.0, 8.0}}, {.requires_grad = true});
      const Tensor y = attend({q, k, v}, {.attn_mask = mask});
      const Operands grads = autograd::grad({y.sum()}, {q, k, v}, {.create_graph = create_graph});
      CHECK_CLOSE(y, tensor({{4.0, 6.0}, {0.0, 0.0}}));
      CHECK_CLOSE(grads[0], tensor({{0.0, -2.828427}, {0.0, 0.0}}));
      CHECK_CLOSE(grads[1], tensor({{-1.414214, 0.0}, {1.414214, 0.0}}));
      CHECK_CLOSE(grads[2], full({2, 2}, 0.5));
    }
  }
}

TEST_CASE("a row masked with a huge number has even weights in the backward too") {
  const Tensor v = randn({4, 2}, {.requires_grad = true});
  attend({randn({1, 3}), randn({4, 3}), v}, {.attn_mask = full({1, 4}, -3e38)}).sum().backward();
  CHECK_CLOSE(v.grad(), full({4, 2}, 0.25));
}

TEST_CASE("attention over several blocks matches its definition") {
  manual_seed(0);
  for (const auto& [dtype, tolerance] : {std::pair{float32, 1e-5}, std::pair{float64, 1e-12}}) {
    for (const auto& [queries, keys] : {std::pair{77, 135}, std::pair{101, 66}}) {
      CAPTURE(queries);
      const Operands inputs = {heads(1, 2, queries, 19, dtype), heads(1, 2, keys, 19, dtype),
                               heads(1, 2, keys, 7, dtype)};
      check_against([](const Operands& x) { return attend(x, {.is_causal = true}); },
                    [](const Operands& x) { return defined_attention(x, causal_terms(x)); }, inputs,
                    tolerance);
    }
  }
  check_against([](const Operands& x) { return attend(x); },
                [](const Operands& x) { return defined_attention(x); },
                {heads(2, 1, 9, 150), heads(2, 1, 5, 150), heads(2, 1, 5, 133)}, 1e-5);
}

TEST_CASE("long and wide heads, which the CPU takes in larger blocks, match the definition") {
  const OnHost on_host;
  manual_seed(0);
  const Operands inputs = {heads(1, 1, 300, 70), heads(1, 1, 150, 70), heads(1, 1, 150, 66)};
  check_against([](const Operands& x) { return attend(x, {.is_causal = true}); },
                [](const Operands& x) { return defined_attention(x, causal_terms(x)); }, inputs,
                1e-5);
  const auto dropped = [](const Operands& x) {
    manual_seed(1);
    return attend(x, {.attn_mask = x[3], .dropout_p = 0.3});
  };
  const Operands masked = {inputs[0], inputs[1], inputs[2], randn({300, 150})};
  const Operands fused = result_and_gradients(dropped, masked);
  const Operands composed = result_and_gradients(dropped, masked, true);
  for (size_t i = 1; i < fused.size(); ++i) CHECK_CLOSE(fused[i], composed[i], {1e-4, 2e-5});
}

TEST_CASE("masks broadcast, take any strides, and have gradients") {
  manual_seed(0);
  const Operands inputs = {heads(2, 2, 35, 3), heads(2, 2, 83, 3), heads(2, 2, 83, 2)};
  for (const Tensor& mask : {randn({35, 83}), randn({2, 1, 1, 83}), randn({2, 83, 35}).mT()}) {
    CAPTURE(mask.shape());
    check_against([](const Operands& x) { return attend(x, {.attn_mask = x[3]}); },
                  [](const Operands& x) { return defined_attention(x, x[3]); },
                  {inputs[0], inputs[1], inputs[2], mask}, 1e-5);
    const Tensor allowed = mask > 0;
    allowed.slice(-1, 0, 64).fill_(false);  // nothing in the first block of keys
    check_against([&](const Operands& x) { return attend(x, {.attn_mask = allowed}); },
                  [&](const Operands& x) { return defined_attention(x, as_terms(allowed)); },
                  inputs, 1e-5);
  }
}

TEST_CASE("batch dims broadcast, and query heads share keys and values") {
  manual_seed(0);
  check_against([](const Operands& x) { return attend(x, {.attn_mask = x[3]}); },
                [](const Operands& x) { return defined_attention(x, x[3]); },
                {randn({2, 1, 1, 3, 4}), randn({3, 2, 5, 4}), randn({5, 2}), randn({3, 1, 3, 5})},
                1e-5);
  for (const int64_t value_heads : {2, 3}) {
    check_against([](const Operands& x) { return attend(x, {.enable_gqa = true}); },
                  [&](const Operands& x) {
                    return defined_attention({x[0], x[1].repeat_interleave(3, 1),
                                              x[2].repeat_interleave(6 / value_heads, 1)});
                  },
                  {heads(2, 6, 3, 4), heads(2, 2, 5, 4), heads(2, value_heads, 5, 3)}, 1e-5);
  }
}

TEST_CASE("a long head's gradients do not depend on the thread count") {
  manual_seed(0);
  const Operands inputs = {heads(1, 2, 270, 4), heads(1, 1, 270, 4), heads(1, 1, 270, 4)};
  const auto causal = [](const Operands& x) { return attend(x, {.is_causal = true}); };
  check_against(
      causal, [](const Operands& x) { return defined_attention(x, causal_terms(x)); }, inputs,
      1e-5);
  const int threads = get_num_threads();
  set_num_threads(1);
  const Operands alone = result_and_gradients(causal, inputs);
  set_num_threads(3);
  const Operands shared = result_and_gradients(causal, inputs);
  set_num_threads(threads);
  for (size_t i = 0; i < alone.size(); ++i) CHECK_SAME(shared[i], alone[i]);
}

TEST_CASE("attention's dropout keeps its share of the weights, the same ones in each backward") {
  // With equal scores and these values, the output is the weights.
  const Operands inputs = {zeros({2, 45, 1}), zeros({2, 70, 1}), eye(70).repeat({2, 1, 1})};
  const auto dropped = [](const Operands& x) {
    manual_seed(3);
    return attend(x, {.dropout_p = 0.25});
  };
  const Tensor weights = dropped(inputs);
  const Tensor kept = (weights > 0).to(float32);
  CHECK_CLOSE(weights, kept / 70 / 0.75);
  CHECK(std::abs(kept.mean().item<double>() - 0.75) < 0.02);
  CHECK(!kept[0].equal(kept[1]));
  CHECK(!attend(inputs, {.dropout_p = 0.25}).equal(weights));
  CHECK_SAME(attend(inputs, {.dropout_p = 1}), zeros_like(weights));

  const Operands varied = {randn({2, 45, 3}), randn({2, 70, 3}), randn({2, 70, 2})};
  const auto with_those_kept = [&](const Operands& x) {
    const Tensor scores = x[0].matmul(x[1].mT()) / std::sqrt(3);
    return (scores.softmax(-1) * kept.cpu() / 0.75).matmul(x[2]);
  };
  check_against(dropped, with_those_kept, varied, 1e-5);
  CHECK_CLOSE(result_and_gradients(dropped, varied, true)[1],
              result_and_gradients(dropped, varied)[1], {1e-4, 1e-5});
}

TEST_CASE("attention's memory grows with the sequence, not with its square") {
  const OnHost on_host;
  const auto bytes_for = [](int64_t length) {
    const Operands inputs = {randn({length, 4}), randn({length, 4}), randn({length, 4}),
                             randn(length)};
    cpu::empty_cache();
    result_and_gradients(
        [](const Operands& x) { return attend(x, {.attn_mask = x[3], .dropout_p = 0.1}); }, inputs);
    // All that was allocated is now in the cache, which so bounds the peak.
    return static_cast<double>(cpu::memory_cached());
  };
  const double longer = bytes_for(1024);
  CHECK(longer <= 2.2 * bytes_for(512));
  CHECK(longer < 1024 * 1024);  // a byte a score
}

TEST_CASE("attention's output joins its heads without a copy") {
  const Tensor x = heads(2, 3, 5, 4);
  CHECK(attend({x, x, x}).transpose(1, 2).is_contiguous());
  CHECK(attend({x.contiguous(), x, x}).is_contiguous());
}

TEST_CASE("autocast runs attention in 16 bits") {
  const Tensor x = randn({3, 4});
  const Tensor narrow = x.to(float16);
  const Tensor mask = randn(3);
  const Tensor expected = attend({narrow, narrow, narrow}, {.attn_mask = mask.to(float16)});
  const Autocast mixed(x.device(), {.dtype = float16});
  CHECK_SAME(attend({x, narrow, x}, {.attn_mask = mask}), expected);
}

TEST_CASE("attention takes empty operands") {
  const Operands keyless = result_and_gradients([](const Operands& x) { return attend(x); },
                                                {ones({2, 3}), ones({0, 3}), ones({0, 4})});
  CHECK_SAME(keyless[0], zeros({2, 4}));
  CHECK_SAME(keyless[1], zeros({2, 3}));
  CHECK_CLOSE(attend({ones({1, 0}), ones({2, 0}), tensor({{1.0}, {3.0}})}), tensor({{2.0}}));
  CHECK(attend({ones({0, 2, 3}), ones({4, 3}), ones({4, 5})}).shape() == Shape{0, 2, 5});
}

TEST_CASE("attention refuses bad arguments") {
  const Tensor x = ones({4, 3, 2});
  CHECK_ERROR(ShapeError, "expected a query of (..., L, E)", attend({x, x.mT(), x}));
  CHECK_ERROR(ShapeError, "expected a query of (..., L, E)", attend({x, x, ones(3)}));
  CHECK_ERROR(ShapeError, "scaled_dot_product_attention", attend({x, x.slice(0, 2), x}));
  CHECK_ERROR(ShapeError, "4 heads cannot share 3",
              attend({x, x.slice(0, 1), x}, {.enable_gqa = true}));
  CHECK_ERROR(ShapeError, "does not broadcast", attend({x, x, x}, {.attn_mask = ones({3, 2})}));
  CHECK_ERROR(DTypeError, "one floating-point dtype", attend({x, x, x.to(float64)}));
  CHECK_ERROR(DTypeError, "the mask must be", attend({x, x, x}, {.attn_mask = ones(3).to(int64)}));
  CHECK_ERROR(ValueError, "not both", attend({x, x, x}, {.attn_mask = ones(3), .is_causal = true}));
  CHECK_ERROR(ValueError, "between 0 and 1", attend({x, x, x}, {.dropout_p = 1.5}));
}

}  // namespace retape::testing
