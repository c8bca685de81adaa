// An op's attributes hold no shapes of its inputs, so a recorded call serves for another batch.

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ops/samples/samples.h"
#include "retape/ops/interceptor.h"
#include "support/check.h"

namespace retape::testing {
namespace {

/// Keeps the ops of a function, and runs them again on other tensors.
class Trace : public Interceptor {
 public:
  using Tensors = std::vector<Tensor>;

  Trace(FunctionRef<Tensors(const Tensors&)> function, Tensors examples, bool whole = true)
      : whole_(whole), examples_(std::move(examples)) {
    const InterceptorScope scope(*this);
    results_ = function(examples_);
  }

  bool sees_whole(const OpInfo& /*composition*/) const override { return whole_; }

  TensorList forward(const OpCall& call) override {
    void* block = ::operator new(call.op.size);
    call.op.copy(call.attributes, block);
    const auto release = [destroy = call.op.destroy](void* attributes) {
      destroy(attributes);
      ::operator delete(attributes);
    };
    Step step{&call.op, {block, release}, call.in_place, {}, {}};
    for (const Tensor& input : call.inputs) step.inputs.push_back(input);
    step.results = call.run(call.inputs);
    steps_.push_back(step);
    return step.results;
  }

  Tensors run_on(const Tensors& others) const {
    manual_seed(1);  // as the traced functions do
    std::vector<std::pair<Tensor, Tensor>> replaced;
    for (size_t i = 0; i < others.size(); ++i) replaced.emplace_back(examples_[i], others[i]);
    const auto now = [&](const Tensor& old) {
      const auto found =
          std::ranges::find_if(replaced, [&](auto& p) { return p.first.is_same(old); });
      return found == replaced.end() ? old : found->second;
    };
    for (const auto& [op, attributes, in_place, old_inputs, old_results] : steps_) {
      TensorList inputs;
      for (const Tensor& old : old_inputs) inputs.push_back(now(old));
      InputList list;
      list.add_all(inputs);
      const TensorList results = OpCall{*op, attributes.get(), list, in_place}.run(list);
      for (int64_t k = 0; k < std::min(results.size(), old_results.size()); ++k) {
        replaced.emplace_back(old_results[k], results[k]);
      }
    }
    Tensors results;
    for (const Tensor& old : results_) results.push_back(now(old));
    return results;
  }

 private:
  struct Step {
    const OpInfo* op;
    std::shared_ptr<void> attributes;
    bool in_place;
    TensorList inputs;
    TensorList results;
  };

  bool whole_;
  Tensors examples_;
  Tensors results_;
  std::vector<Step> steps_;
};

/// The tensors with `times` as many entries along the first dim, where that has `size`.
std::vector<Tensor> with_larger_batch(std::vector<Tensor> tensors, int64_t size, int64_t times) {
  for (Tensor& x : tensors) {
    if (x.dim() == 0 || x.size(0) != size) continue;
    x = cat(std::vector(times, x));
    if (x.is_floating_point()) x = x * (1 + rand_like(x) / 64);
  }
  return tensors;
}

/// The first two samples change a handle that they have made themselves. The others read sizes in
/// their own code, outside any op.
bool is_beyond_a_trace(const Sample& sample) {
  constexpr const char* starts[] = {"gradient_of_square(", "a.t_()", "singular_triples(",
                                    "onto_further_vectors("};
  return std::ranges::any_of(
      starts, [&](const char* start) { return std::string_view(sample.text).starts_with(start); });
}

std::vector<Tensor> clones(std::vector<Tensor> tensors) {
  for (Tensor& x : tensors) x = x.clone();
  return tensors;
}

}  // namespace

TEST_CASE("the recorded ops of a net's layers serve for another batch") {
  const Tensor weight = randn({4, 4, 3, 3});
  const Tensor matrix = randn({5, 6});
  const Tensor index = tensor({3, 0, 1});
  using Function = std::function<Tensor(const Tensor&)>;
#define OF_X(...) \
  std::pair<const char*, Function>(#__VA_ARGS__, [&](const Tensor& x) { return __VA_ARGS__; })
  for (const auto& [text, function] :
       {OF_X(x.sum({0, 2}) + x.mean({0, 2}) + x.prod({0, 2}) + x.logsumexp({0, 2})),
        OF_X(x.var(0) + x.std(0) + x.norm(2, 0) + x.amax(0) + x.count_nonzero(0) + (x > 0).any(0)),
        OF_X(x.sum(1) + x.max(1).values + x.cumsum(0).softmax(0).mean(1)),
        OF_X(avg_pool2d(x, 2) + max_pool2d(x, 2) + adaptive_avg_pool2d(x, 3)),
        OF_X(conv2d(x, weight, {}, {.stride = 2})),
        OF_X(conv_transpose2d(x, weight, {}, {.stride = 2, .output_padding = 1})),
        OF_X(layer_norm(x, 6) + rms_norm(x, {6, 6}) + group_norm(x, 2) + instance_norm(x)),
        OF_X(batch_norm(x, {}, {}, {}, {}, {.training = true})),
        OF_X(cat({x, x.flip(0)}, 0).chunk(2)[1] + stack({x, x}, 1).select(1, 0)),
        OF_X(x.flatten(1).unflatten(1, {12, -1}).reshape({-1, 3})),
        OF_X(x.index_select(1, index) + x.index({Slice(), index})),
        OF_X(x.sort(0).values + x.scatter_add(0, x.argsort(0), x)),
        OF_X(linear(x, matrix) + x.matmul(matrix.t())),
        OF_X(scaled_dot_product_attention(x, x, x) + pad(x, {1, 1}).slice(-1, 2)),
        OF_X(cross_entropy(x, x.argmin(1)) + mse_loss(x, zeros_like(x))),
        OF_X(dropout(x) + dropout2d(x) + rand_like(x) + randn_like(x))}) {
    INFO(std::string(text));
    const auto of_list = [&f = function](const Trace::Tensors& x) {
      manual_seed(1);
      return std::vector{f(x[0])};
    };
    const Trace trace(of_list, {randn({2, 4, 6, 6})});
    const Tensor larger = randn({5, 4, 6, 6});
    // A card's convolutions may add in any order.
    CHECK_CLOSE(trace.run_on({larger})[0], of_list({larger})[0], {1e-4, 1e-4});
  }
#undef OF_X
}

TEST_CASE("every op's recorded call gives the right result for another batch" *
          doctest::skip(std::getenv("RETAPE_TEST_DEVICE") != nullptr)) {
  int compared = 0;
  for (const auto& [op, sample] : all_samples()) {
    if (sample.inputs.empty() || sample.inputs[0].dim() == 0) continue;
    if (is_beyond_a_trace(sample)) continue;
    INFO(std::string(sample.text));
    const Trace trace(sample, clones(sample.inputs));
    const std::vector<Tensor> larger =
        with_larger_batch(sample.inputs, sample.inputs[0].size(0), 3);
    std::vector<Tensor> expected;
    try {
      expected = sample(clones(larger));
    } catch (const Error&) {
      continue;  // the first dim is no batch
    }
    std::vector<Tensor> actual;
    CHECK_NOTHROW(actual = trace.run_on(clones(larger)));
    for (size_t k = 0; k < std::min(actual.size(), expected.size()); ++k) {
      CHECK_SAME(actual[k], expected[k]);
    }
    ++compared;
  }
  CHECK(compared > 300);
}

// The sanitizers see what would not crash here.
TEST_CASE("a recorded op refuses inputs that do not fit each other, and stays within their memory" *
          doctest::skip(std::getenv("RETAPE_TEST_DEVICE") != nullptr)) {
  int refused = 0;
  for (const auto& [op, sample] : all_samples()) {
    INFO(std::string(sample.text));
    const Trace trace(sample, clones(sample.inputs), false);
    for (size_t i = 0; i < sample.inputs.size(); ++i) {
      if (sample.inputs[i].dim() == 0) continue;
      std::vector<Tensor> inputs = clones(sample.inputs);
      inputs[i] = cat(std::vector(50, inputs[i]));
      refused += message_of<Error>([&] { trace.run_on(inputs); }) == "nothing was thrown" ? 0 : 1;
    }
  }
  CHECK(refused > 100);
}

}  // namespace retape::testing
