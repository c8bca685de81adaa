// A bool is true if its byte is not zero. Pillow's masks hold 255, and a view of uint8 anything.

#include "support/bool_bytes.h"

#include <algorithm>
#include <optional>

#include "ops/samples/samples.h"
#include "retape/io/dlpack.h"

namespace retape::testing {
namespace {

using Tensors = std::vector<Tensor>;

/// The results and then the gradients, or nothing if the op refuses the inputs.
std::optional<Tensors> outcome_of(const Sample& sample, const Tensors& inputs) try {
  Tensors leaves;
  for (const Tensor& x : inputs) leaves.push_back(x.detach().requires_grad_(is_inexact(x.dtype())));
  Tensors all = sample(leaves);
  for (const Tensor& result : all) {
    if (result.requires_grad()) result.backward(ones_like(result), {.retain_graph = true});
  }
  for (const Tensor& leaf : leaves) {
    if (leaf.grad().defined()) all.push_back(leaf.grad());
  }
  if (get_default_device().type() == DeviceType::cuda) cuda::synchronize();
  return all;
} catch (const Error&) {
  return std::nullopt;
}

/// Turns the inputs that `chosen` has a bit for into bools, some of which are false.
Tensors with_bools(Tensors inputs, unsigned chosen) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if ((chosen >> i & 1U) == 0) continue;
    inputs[i] = rand(inputs[i].shape(), {.device = inputs[i].device()}) < 0.7;
  }
  return inputs;
}

}  // namespace

TEST_CASE("every op treats all true bytes alike, in any of its inputs") {
  int compared = 0;
  for (const auto& [op, sample] : all_samples()) {
    for (unsigned chosen = 0; chosen < 1U << sample.inputs.size(); ++chosen) {
      manual_seed(chosen);
      const Tensors clean = with_bools(sample.inputs, chosen);
      if (std::ranges::count(clean, bool_, &Tensor::dtype) == 0) continue;
      Tensors odd = clean;
      for (Tensor& x : odd) x = x.dtype() == bool_ ? with_odd_bytes(x) : x;
      INFO(op, ": ", std::string(sample.text), " with bools in the set ", chosen);
      const std::optional<Tensors> expected = outcome_of(sample, clean);
      const std::optional<Tensors> actual = outcome_of(sample, odd);
      REQUIRE(actual.has_value() == expected.has_value());
      if (!expected) continue;
      ++compared;
      REQUIRE(actual->size() == expected->size());
      for (size_t i = 0; i < actual->size(); ++i) {
        CHECK_CLOSE(as_numbers((*actual)[i]), as_numbers((*expected)[i]), {1e-12, 1e-12});
      }
    }
  }
  CHECK(compared > 400);
}

TEST_CASE("true bytes are alike in long rows, across gaps and when repeated") {
  const Tensor clean = rand({70, 300}) < 0.5;
  check_true_bytes_are_alike(clean, with_odd_bytes(clean));
  check_true_bytes_are_alike(clean.T(), with_odd_bytes(clean).T());
  const Tensor one = ones({1, 1}, {.dtype = bool_});
  check_true_bytes_are_alike(one.expand({5, 7}), with_odd_bytes(one).expand({5, 7}));
}

TEST_CASE("a byte written from outside is read as a bool by the host") {
  const OnHost on_host;
  uint8_t bytes[] = {0, 0, 1, 0};
  const Tensor mask = from_dlpack(to_dlpack(from_blob(bytes, {4}, bool_)));
  bytes[0] = 255;
  bytes[3] = 2;
  CHECK(mask[0].item<int>() == 1);
  CHECK(mask[3].item<double>() == 1);
  CHECK(mask.sum().item<int>() == 3);
  CHECK(mask.to_vector<int>() == std::vector{1, 0, 1, 1});
  CHECK(mask.to_vector<bool>() == std::vector{true, false, true, true});
  CHECK(fmt::format("{}", mask) == "tensor([ True, False,  True,  True])");

  const auto flags = mask.accessor<bool, 1>();
  CHECK(flags[0] + flags[1] + flags[2] + flags[3] == 3);
  CHECK(mask.accessor<const bool, 1>()[3] + 0 == 1);
  const auto first = flags[0];
  flags[0] = flags[1];
  flags[1] = first;
  flags[2] ^= flags[3];
  flags[3] &= true;
  flags[0] |= false;
  CHECK(std::vector<int>(bytes, bytes + 4) == std::vector{0, 1, 0, 1});
}

}  // namespace retape::testing
