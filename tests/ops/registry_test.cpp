// Walks the registry, and puts every op's samples through the checks that hold for all ops.

#include "retape/ops/registry.h"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <sstream>

#include "ops/samples/samples.h"
#include "retape/diagnostics/opcheck.h"
#include "retape/ops/interceptor.h"
#include "support/check.h"

namespace retape::testing {
namespace {

using Tensors = std::vector<Tensor>;

/// RETAPE_TEST_SHARD=I/N limits the run to the I-th of N disjoint sets of ops. On the simulated
/// card most time goes into compiling each op's kernels, which shards by test case would all
/// repeat.
bool is_in_shard(const std::string& op) {
  const char* shard = std::getenv("RETAPE_TEST_SHARD");
  if (!shard) return true;
  size_t index = 0;
  size_t count = 0;
  char slash = 0;
  std::istringstream(shard) >> index >> slash >> count;
  REQUIRE((slash == '/' && index >= 1 && index <= count));
  return std::hash<std::string>()(op) % count == index - 1;
}

template <class Check>
void for_each_sample(const Check& check) {
  for (const auto& [op, sample] : all_samples()) {
    if (!is_in_shard(op)) continue;
    INFO(op, ": ", std::string(sample.text));
    CHECK_NOTHROW(check(sample));
  }
}

template <class Change>
Tensors leaves(const Sample& sample, const Change& change) {
  Tensors inputs;
  for (const Tensor& input : sample.inputs) {
    inputs.push_back(change(input).detach().requires_grad_(is_inexact(input.dtype())));
  }
  return inputs;
}

Tensors leaves(const Sample& sample) {
  return leaves(sample, [](const Tensor& x) { return x; });
}

/// The results, then the inputs' gradients for a fixed weighting of the results.
Tensors results_and_gradients(const Sample& sample, const Tensors& inputs,
                              bool create_graph = false) {
  Tensors all = sample(inputs);
  Tensors outputs;
  Tensors weights;
  for (const Tensor& result : all) {
    if (!result.requires_grad()) continue;
    outputs.push_back(result);
    weights.push_back(sin(1 + arange(result.numel())).view(result.shape()).type_as(result));
  }
  for (const Tensor& input : inputs) {
    if (!input.requires_grad() || outputs.empty()) continue;
    const Tensor grad = autograd::grad(outputs, {input}, {weights, true, create_graph, true})[0];
    all.push_back(grad.defined() ? grad : zeros_like(input));
  }
  return all;
}

void check_all_close(const Tensors& actual, const Tensors& expected, Tolerance tolerance) {
  REQUIRE(actual.size() == expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    CAPTURE(i);
    CHECK_CLOSE(actual[i].to(expected[i].dtype()), expected[i], tolerance);
  }
}

/// The reference gets the same rounded inputs, so only the op's own error is left.
void check_in_narrower(const Sample& sample, DType dtype, Tolerance tolerance) {
  const auto narrowed = [&](const Tensor& x) {
    if (!is_inexact(x.dtype())) return x;
    return x.to(x.is_complex() ? complex64 : dtype);
  };
  const auto rounded = [&](const Tensor& x) { return narrowed(x).to(x.dtype()); };
  check_all_close(results_and_gradients(sample, leaves(sample, narrowed)),
                  results_and_gradients(sample, leaves(sample, rounded)), tolerance);
}

bool has_derivatives(const Sample& sample) {
  const auto counts = [](const Tensor& x) { return x.requires_grad() && x.numel() > 0; };
  const Tensors inputs = leaves(sample);
  return std::ranges::any_of(inputs, counts) && std::ranges::any_of(sample(inputs), counts);
}

struct OpRecorder : Interceptor {
  TensorList forward(const OpCall& call) override {
    ran.insert(call.op.name);
    return call.run(call.inputs);
  }
  TensorList backward(const OpInfo& op, const Context& /*context*/,
                      FunctionRef<TensorList()> run) override {
    differentiated.insert(op.name);
    return run();
  }

  std::set<std::string> ran;
  std::set<std::string> differentiated;
};

}  // namespace

TEST_CASE("every op has samples, and they reach its forward and backward") {
  std::set<std::string> names;
  for (const RegisteredOp& op : registered_ops()) {
    if (op.family == "tests") continue;
    INFO(op.name);
    names.insert(op.name);
    CHECK(all_samples().contains(op.name));
    if (!op.info || !is_in_shard(op.name)) continue;
    OpRecorder recorder;
    const InterceptorScope scope(recorder);
    for (auto [entry, end] = all_samples().equal_range(op.name); entry != end; ++entry) {
      for (const Tensor& grad : results_and_gradients(entry->second, leaves(entry->second), true)) {
        if (grad.requires_grad()) grad.backward(ones_like(grad), {.retain_graph = true});
      }
    }
    CHECK((op.info->backward ? recorder.differentiated : recorder.ran).contains(op.name));
  }
  for (const auto& [op, sample] : all_samples()) CHECK_MESSAGE(names.contains(op), op);
}

TEST_CASE("every differentiable op passes opcheck, to the second order and in float64") {
  for_each_sample([](const Sample& sample) {
    if (!has_derivatives(sample)) return;
    const auto function = [&](const Tensors& inputs) { return sample(inputs); };
    // With a fixed step and atol, gradcheck makes no allowance for a noisy kernel.
    const OpcheckReport report =
        opcheck(function, leaves(sample), {.gradcheck = {.eps = 1e-6, .atol = 1e-5}});
    CHECK_MESSAGE(static_cast<bool>(report), to_string(report));
    for (const OpcheckReport::Check& order : std::span(report.checks).first(2)) {
      CHECK_MESSAGE(order.outcome == OpcheckReport::Outcome::passed, to_string(report));
      CHECK_MESSAGE(order.remark.find("it computes in") == std::string::npos, order.remark);
      CHECK_MESSAGE(order.remark.find("be judged") == std::string::npos, order.remark);
    }
    for (const OpcheckReport::Check& rule : std::span(report.checks).last(2)) {
      CHECK_MESSAGE(rule.outcome == OpcheckReport::Outcome::passed, to_string(report));
    }
    // vmap may refuse only a batched mask or count, which would give each sample another size.
    const bool has_one =
        std::ranges::any_of(sample.inputs, [](const Tensor& x) { return !is_inexact(x.dtype()); });
    CHECK_MESSAGE((has_one || report.checks.back().remark.empty()), to_string(report));
  });
}

TEST_CASE("every differentiable op passes gradcheck at tolerances that are measured" *
          doctest::skip(std::getenv("RETAPE_TEST_DEVICE") != nullptr)) {
  for_each_sample([](const Sample& sample) {
    if (!has_derivatives(sample)) return;
    const auto function = [&](const Tensors& inputs) { return sample(inputs); };
    for (const bool fast_mode : {false, true}) {
      CHECK(gradcheck(function, leaves(sample), {.fast_mode = fast_mode}));
      CHECK(gradgradcheck(function, leaves(sample), {.fast_mode = fast_mode}));
    }
  });
}

TEST_CASE("fused and composed backwards agree") {
  for_each_sample([](const Sample& sample) {
    check_all_close(results_and_gradients(sample, leaves(sample), true),
                    results_and_gradients(sample, leaves(sample)), {1e-11, 1e-12});
  });
}

TEST_CASE("float32 results and gradients match float64") {
  for_each_sample([](const Sample& sample) { check_in_narrower(sample, float32, {1e-5, 1e-5}); });
}

TEST_CASE("16-bit results and gradients match float64") {
  for_each_sample([](const Sample& sample) {
    check_in_narrower(sample, float16, {4e-3, 1e-2});
    check_in_narrower(sample, bfloat16, {3e-2, 8e-2});
  });
}

TEST_CASE("the default device and the CPU agree" *
          doctest::skip(!std::getenv("RETAPE_TEST_DEVICE"))) {
  const Device device = get_default_device();
  all_samples();
  // With the CPU as the default device, an op that does not pass on its inputs' device makes a CPU
  // tensor and fails.
  const OnHost on_host;
  const std::pair<DType, Tolerance> precisions[] = {
      {float64, {1e-10, 1e-11}}, {float32, {1e-5, 1e-5}}, {float16, {4e-3, 1e-2}}};
  for_each_sample([&](const Sample& sample) {
    for (const auto& [dtype, tolerance] : precisions) {
      const auto on = [&, dtype = dtype](Device place) {
        const auto moved = [&](const Tensor& x) {
          return x.to(place, x.is_floating_point() ? dtype : x.dtype());
        };
        return results_and_gradients(sample, leaves(sample, moved));
      };
      const Tensors actual = on(device);
      check_all_close(actual, on(Device()), tolerance);
      for (const Tensor& x : actual) {
        if (!sample.inputs.empty() && is_inexact(x.dtype())) CHECK(x.device() == device);
      }
    }
  });
}

TEST_CASE("strides do not change results or gradients") {
  const auto reversed_with_gaps = [](const Tensor& x) {
    Strides strides;
    int64_t span = 2;
    for (const int64_t size : x.shape()) {
      strides.push_back(span);
      span *= size + 1;
    }
    return zeros(span + 1, x.options()).as_strided(x.shape(), strides, 1).copy_(x);
  };
  for_each_sample([&](const Sample& sample) {
    check_all_close(results_and_gradients(sample, leaves(sample, reversed_with_gaps)),
                    results_and_gradients(sample, leaves(sample)), {1e-11, 1e-12});
  });
}

}  // namespace retape::testing
