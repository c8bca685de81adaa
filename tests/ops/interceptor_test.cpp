#include "retape/ops/interceptor.h"

#include <algorithm>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "ops/samples/samples.h"
#include "ops/training_step.h"
#include "retape/core/kernel_recorder.h"
#include "support/check.h"

namespace retape::testing {
namespace {

using OpNames = std::vector<std::string>;

/// Notes each tensor that an op uses although no op made it, and each kernel outside an op.
class Provenance : public Interceptor, public kernels::Recorder {
 public:
  explicit Provenance(const std::vector<Tensor>& given) {
    for (const Tensor& tensor : given) add(tensor);
  }

  bool sees_inside_backward() const override { return true; }

  TensorList forward(const OpCall& call) override {
    for (const Tensor& input : call.inputs) {
      if (!knows(input)) faults += fmt::format("{} uses a tensor from nowhere; ", call.op.name);
    }
    names.insert(call.op.name);
    ++depth_;
    TensorList results = call.run(call.inputs);
    --depth_;
    for (const Tensor& result : results) add(result);
    return results;
  }

  void kernel(const kernels::KernelCall& call, FunctionRef<void()> run) override {
    if (depth_ == 0) kernels_outside.insert(std::string(call.name));
    run();
  }

  bool knows(const Tensor& x) const {
    return !x.defined() || x.impl().is_number || known_.contains(elements_of(x));
  }

  std::string faults;
  std::set<std::string> names;
  std::set<std::string> kernels_outside;

 private:
  // The tape keeps other handles on the same elements, so it is the elements that are compared.
  using Elements = std::tuple<const void*, int64_t, DType, std::string>;

  static Elements elements_of(const Tensor& x) {
    return {x.impl().storage.get(), x.storage_offset(), x.dtype(),
            fmt::format("{} {}", x.shape(), x.stride())};
  }
  void add(const Tensor& x) {
    if (!x.defined()) return;
    known_.insert(elements_of(x));
    kept_.push_back(x.impl().storage);
  }

  int depth_ = 0;
  std::set<Elements> known_;
  std::vector<detail::Ref<detail::Storage>> kept_;  ///< so that no address is used twice
};

struct OpLog : Interceptor {
  bool sees_whole(const OpInfo& /*composition*/) const override { return whole; }
  bool sees_inside_backward() const override { return inside; }
  TensorList forward(const OpCall& call) override {
    names.emplace_back(call.op.name);
    return call.run(call.inputs);
  }

  bool whole = false;
  bool inside = false;
  OpNames names;
};

}  // namespace

TEST_CASE("an interceptor sees every tensor of a training step with dropout being made") {
  TrainingStep step;
  Provenance seen(step.given());
  {
    const InterceptorScope ops(seen);
    const kernels::RecorderScope kernels(seen);
    CHECK(seen.knows(step.run()));
    CHECK(seen.knows(step.run()));
  }
  CHECK(seen.faults == "");
  CHECK(seen.kernels_outside == std::set<std::string>{"optimizer_step"});
  for (const Tensor& parameter : step.net.parameters()) CHECK(seen.knows(parameter.grad()));
  for (const optim::ParamGroup& group : step.optimizer.param_groups()) {
    for (const auto& [parameter, state] : group) {
      CHECK(!state.empty());
      for (const auto& [name, tensor] : state) CHECK_MESSAGE(seen.knows(tensor), name);
    }
  }
  for (const char* name : {"dropout_mask", "rand", "randn_like", "randint", "arange", "detach",
                           "constant", "convolution_weight_gradient", "accumulate_grad"}) {
    CHECK_MESSAGE(seen.names.contains(name), name);
  }
}

TEST_CASE("the check of where tensors come from notices one that no op made") {
  const Tensor stray = ones(2);
  Provenance seen({});
  const InterceptorScope scope(seen);
  stray.neg();
  CHECK(seen.faults == "neg uses a tensor from nowhere; ");
}

TEST_CASE("every op and its backward is made of ops that an interceptor can see") {
  for (const auto& [op, sample] : all_samples()) {
    std::vector<Tensor> inputs;
    for (const Tensor& x : sample.inputs) {
      inputs.push_back(x.detach().clone().requires_grad_(is_inexact(x.dtype())));
    }
    Provenance seen(inputs);
    const InterceptorScope ops(seen);
    const kernels::RecorderScope kernels(seen);
    for (const Tensor& result : sample(inputs)) {
      CHECK_MESSAGE(seen.knows(result), op);
      if (result.requires_grad()) result.backward(ones_like(result), {.retain_graph = true});
    }
    CHECK_MESSAGE(seen.faults == "", op);
    CHECK_MESSAGE(seen.kernels_outside.empty(), op);
  }
}

TEST_CASE("watching the inside of a backward does not change the gradients") {
  const auto gradients = [](bool inside) {
    manual_seed(3);
    TrainingStep step;
    OpLog log;
    log.inside = inside;
    const InterceptorScope scope(log);
    step.run();
    std::vector<Tensor> grads;
    for (const Tensor& parameter : step.net.parameters()) {
      CHECK(!parameter.grad().requires_grad());
      grads.push_back(parameter.grad().flatten());
    }
    return cat(grads);
  };
  CHECK_CLOSE(gradients(true), gradients(false), {1e-3, 1e-4});
}

TEST_CASE("each interceptor chooses for itself how deep it looks") {
  const Tensor a = ones(3, {.requires_grad = true});
  const Tensor seed = ones({});
  for (const bool coarse_is_outer : {false, true}) {
    OpLog coarse;
    OpLog fine;
    coarse.whole = fine.inside = true;
    const InterceptorScope outer(coarse_is_outer ? coarse : fine);
    const InterceptorScope inner(coarse_is_outer ? fine : coarse);
    const Tensor product = a.dot(a);
    CHECK(coarse.names == OpNames{"matmul"});
    CHECK(fine.names == OpNames{"unsqueeze", "unsqueeze", "mm", "squeeze", "squeeze"});
    product.backward(seed);
    CHECK(std::ranges::count(coarse.names, "mm") == 0);
    CHECK(std::ranges::count(fine.names, "mm") == 3);
  }
}

TEST_CASE("an interceptor sees set_data") {
  const Tensor x = ones(2);
  const Tensor other = zeros(3);
  OpLog log;
  const InterceptorScope scope(log);
  x.set_data(other);
  CHECK(log.names == OpNames{"set_data"});
  CHECK(x.numel() == 3);
}

}  // namespace retape::testing
