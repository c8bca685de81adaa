#include <set>
#include <thread>

#include "io/scratch.h"
#include "onnx/samples.h"
#include "support/long_cases.h"

namespace retape::testing {
namespace {

using X = const Tensor&;

template <class Function>
std::string with_any_batch(const Function& function, const Tensor& example = randn({2, 3})) {
  return onnx::save_to_bytes(function, {example}, {.dynamic_batch = true});
}

template <class Function>
void check_any_batch(const Function& function) {
  const onnx::Model again = onnx::load_from_bytes(with_any_batch(function));
  for (const int64_t batch : {2, 13}) {
    const Tensor x = randn({batch, 3});
    CHECK_CLOSE(again(x), function(x.clone()), {1e-4, 1e-5});
  }
}

/// The ops of which a sample with real numbers is refused.
constexpr const char* not_exported =
    "accumulate_grad allclose angle bernoulli binary_cross_entropy "
    "binary_cross_entropy_with_logits bincount bitwise_left_shift bitwise_right_shift bucketize "
    "cholesky cholesky_ex cholesky_inverse cholesky_solve clamped_logit cofactor_change cond "
    "cross_entropy ctc_loss cummax cummin cumprod digamma dropout dropout2d dropout_mask eigh "
    "eigvalsh embedding_bag entr equal erfcx erfinv exponential fold gamma_draw gamma_slope "
    "huber_loss hypot i0 i0e i1 i1e index inv irfft isin kl_div kl_div_of_logs l1_loss lgamma "
    "linear_recurrence log_ndtr logcumsumexp logdet lstsq lu lu_factor lu_solve lu_unpack "
    "masked_select matrix_exp matrix_norm matrix_rank median mse_loss multinomial mvlgamma ndtr "
    "ndtri nextafter nll_loss nonzero norm normal one_hot pinv poisson poisson_nll_loss polygamma"
    " qr randint randint_like random randperm recurrence repeat_interleave resolvent row_order "
    "scaled_dot_product_attention searchsorted set_data signbit slogdet smooth_l1_loss "
    "soft_cross_entropy solve solve_triangular svd svdvals triangular_solve uniform unique "
    "unique_consecutive weighted_loss xlog1py";

TEST_CASE("every sample is refused, or exported with its results") {
  if (is_on_other_device()) return;
  std::set<std::string> refused;
  for (const auto& [op, sample] : all_samples()) {
    CAPTURE(std::string(sample.text));
    const ExportedSample exported(sample, float64);
    if (!exported.refusal.empty()) {
      CHECK(exported.refusal.starts_with("onnx::save: "));
      if (exported.refusal.find("complex") == std::string::npos) refused.insert(op);
      continue;
    }
    const std::vector<Tensor> results = onnx::load_from_bytes(exported.file)(exported.inputs);
    REQUIRE_EQ(results.size(), exported.results.size());
    for (size_t k = 0; k < results.size(); ++k) {
      CHECK_EQ(results[k].shape(), exported.results[k].shape());
      // An attribute, such as an epsilon, is a float32.
      if (!exported.is_random(op)) CHECK_CLOSE(results[k], exported.results[k], {1e-6, 1e-7});
    }
  }
  std::string list;
  for (const std::string& op : refused) list += (list.empty() ? "" : " ") + op;
  CHECK_EQ(list, std::string(not_exported));
}

TEST_CASE_FIXTURE(ScratchFolder, "a module is exported in eval mode, with its names") {
  nn::Sequential net{nn::Linear(3, 4), nn::BatchNorm1d(4), nn::Dropout(), nn::Linear(4, 2)};
  net(randn({8, 3}));
  net.children()[3]->eval();
  const StateDict before = net.state_dict().clone();
  onnx::save(net, {randn({1, 3})}, at("net.onnx"),
             {.dynamic_batch = true, .input_names = {"state"}});
  CHECK(net.children()[1]->is_training());
  CHECK_FALSE(net.children()[3]->is_training());

  const onnx::Model again = onnx::load(at("net.onnx"));
  CHECK_EQ(again.extra_repr(), "state: float32[batch, 3] -> output: float32[batch, 2]");
  CHECK_EQ(again.parameter_count(), net.parameter_count());
  CHECK_EQ(again.state_dict().size(), before.size() - 1);  // the count of batches is not used
  for (const auto& [name, tensor] : again.state_dict()) CHECK_SAME(tensor, before[name]);
  net.eval();
  const Tensor x = randn({5, 3});
  CHECK_CLOSE(again(x), net(x));
}

TEST_CASE("the tensors of a struct become outputs in order") {
  nn::LSTM lstm(3, 4);
  const std::string file =
      onnx::save_to_bytes(lstm, {randn({5, 2, 3})}, {.dynamic_batch = true, .batch_dims = {1}});
  const Tensor x = randn({5, 7, 3});
  const std::vector<Tensor> results = onnx::load_from_bytes(file)(std::vector{x});
  REQUIRE_EQ(results.size(), 3);
  CHECK_CLOSE(results[0], lstm(x).output, {1e-4, 1e-5});
  CHECK_CLOSE(results[2], lstm(x).state.c, {1e-4, 1e-5});
}

TEST_CASE("sizes that the program computes from the batch follow it") {
  check_any_batch([](X x) { return x.view({x.size(0) * 3}) / x.size(0) + arange(x.numel()); });
  check_any_batch([](X x) { return x.mm(x.t()).view({x.size(0) * x.size(0)}).cumsum(0); });
  check_any_batch(
      [](X x) { return x[x.size(0) - 1] + x.narrow(0, 1, x.size(0) - 1).sum(0) + x.var(0); });
  check_any_batch([](X x) { return x.sum(1, {.keepdim = true}).squeeze(); });
  check_any_batch([](X x) { return x.mm(x.t()).fill_diagonal_(1).diagonal(1); });
}

TEST_CASE("a batch that cannot be dynamic is refused") {
  const auto chunked = [](X x) {
    std::vector<Tensor> parts;
    for (const Tensor& part : x.split(256)) parts.push_back(part - part.mean(0));
    return cat(parts);
  };
  CHECK_ERROR(ValueError, "at a batch of 1031", with_any_batch(chunked));
  CHECK_ERROR(ValueError, "at a batch of 1031", with_any_batch(chunked, zeros({1, 3})));
  CHECK_ERROR(ValueError, "at a batch of 32",
              with_any_batch([](X x) { return x.size(0) == 32 ? -x : x; }));
  CHECK_ERROR(ValueError, "at a batch of 1,",
              with_any_batch([](X x) { return x.size(0) == 1 ? x : x - x.mean(0); }));
  CHECK_ERROR(ValueError, "at a batch of 5", with_any_batch([](X x) { return stack(x.unbind()); }));
  CHECK_ERROR(ValueError, "gives mul a number",
              with_any_batch([](X x) { return x * (1.0 / x.size(0)); }));
  CHECK_ERROR(ValueError, "gives slice another number",
              with_any_batch([](X x) { return x.slice(0, x.size(0) / 2); }));
  CHECK_ERROR(ValueError, "gives slice another number",
              with_any_batch([](X x) { return x.slice(0, std::min<int64_t>(x.size(0), 32)); }));
  CHECK_ERROR(ValueError, "from values on the host",
              with_any_batch([](X x) { return x.t() * tensor(std::vector<float>(x.size(0), 1)); }));
  CHECK_ERROR(ValueError, "fails at a batch of 4",
              with_any_batch([](X x) { return x.view({2, 3}); }));
  CHECK_ERROR(ShapeError, "batches of 2 and 3",
              onnx::save_to_bytes([](X a, X b) { return a * b; }, {ones({2, 3}), ones(3)},
                                  {.dynamic_batch = true}));
}

TEST_CASE("a write through one view reaches the others") {
  check_any_batch([](X x) {
    const Tensor all = x.t() * 2;
    const Tensor column = all.select(1, 0);
    all.slice(0, 1).mul_(x.t()[0]);
    all.t().flatten(0, 0).relu_();
    x.add_(1);
    return cat({all.t(), column.unsqueeze(0), x});
  });
}

TEST_CASE("gradients that a function takes are exported too") {
  const nn::Sequential net{nn::Linear(3, 4), nn::Tanh(), nn::Linear(4, 1)};
  const auto energy = [&](X x) { return net(x).square().sum(); };
  check_any_batch([&](X x) { return func::grad(energy)(x); });
  check_any_batch([&](X x) { return func::jvp(energy, x, ones_like(x)).second; });
  check_any_batch([&](X x) { return func::vmap(func::grad(energy))(x); });
  check_any_batch(
      [&](X x) { return func::vmap(func::jacfwd([](X row) { return row.sin() * row; }))(x); });
}

TEST_CASE("no value is baked in") {
  const auto file_of = [](const auto& function) {
    return onnx::save_to_bytes(function, {ones({2, 3})});
  };
  CHECK_ERROR(ValueError, "reads the result of sum on the host",
              file_of([](X x) { return x * x.sum().item<double>(); }));
  CHECK_ERROR(ValueError, R"(reads the input "input" on the host)",
              file_of([](X x) { return x.data_ptr() ? x : -x; }));
  CHECK_ERROR(ValueError, "on the host", file_of([](X x) { return tensor(x.to_vector<float>()); }));
  CHECK_ERROR(ValueError, "on the host", file_of([](X x) { return x.equal(-x) ? x : -x; }));
  CHECK_ERROR(ValueError, "on the host", file_of([](X x) { return x * randn({}).item<double>(); }));
  CHECK_ERROR(ValueError, "calls nonzero", file_of([](X x) { return x * x.nonzero().size(0); }));
  CHECK_ERROR(ValueError, "dropout in training mode", file_of([](X x) { return dropout(x); }));
  CHECK_ERROR(ValueError, "no ONNX form here:\n  digamma\n  lgamma",
              file_of([](X x) { return x.lgamma() + x.digamma(); }));
  const auto swallowing = [](X x) {
    try {
      return x * x.max().item<double>();
    } catch (const Error&) {
      return x * 1;
    }
  };
  CHECK_ERROR(ValueError, "reads the result of max", file_of(swallowing));

  const Tensor older = ones({});
  CHECK_ERROR(ValueError, "reads a tensor from before the call",
              file_of([&](X x) { return x * older.item<double>(); }));
  CHECK_ERROR(ValueError, "changes a tensor from before the call in place with add",
              file_of([&](X x) { return x * older.add_(1); }));
  CHECK_SAME(older, ones({}));

  int calls = 0;
  CHECK_ERROR(ValueError, "gives mul another number when it is called again",
              file_of([&](X x) { return x * ++calls; }));
  Tensor state = zeros({2, 3});
  CHECK_ERROR(ValueError, "an earlier call", file_of([&](X x) { return state = state + x; }));
}

TEST_CASE("work that the trace cannot see is refused") {
  const OnHost host;
  const auto elsewhere = [](X x) {
    Tensor y;
    std::jthread([&] { y = x * 2; }).join();
    return y + 1;
  };
  CHECK_ERROR(ValueError, "another thread", onnx::save_to_bytes(elsewhere, {ones(2)}));
  const auto through_memory = [](X x) {
    float sum = 0;
    from_blob(&sum, {}).copy_(x.sum());
    return x * sum;
  };
  CHECK_ERROR(ValueError, "has a pointer to", onnx::save_to_bytes(through_memory, {ones(2)}));
}

/// A custom op is refused even under the name of a built-in one.
struct OwnRelu {
  static constexpr const char* name = "relu";
  static Tensor forward(X x) { return x * 2; }
  static TensorList backward(const Context& c) { return c.grad() * 2; }
};

TEST_CASE_FIXTURE(ScratchFolder, "a refusal leaves an older file as it was") {
  const std::string path = write("net.onnx", "older");
  CHECK_ERROR(ValueError, "calls relu, which is a custom op",
              onnx::save([](X x) { return call(OwnRelu(), x); }, {ones(2)}, path));
  CHECK_ERROR(ValueError, "is used twice",
              onnx::save([](X x) { return -x; }, {ones(2)}, path, {.input_names = {"output"}}));
  CHECK_EQ(contents(path), "older");
}

TEST_CASE("constants that the host fills or reads are kept") {
  const OnHost host;
  Tensor cache;
  check_any_batch([&](X x) {
    if (!cache.defined()) cache = arange(3).cos();
    const Tensor mask = zeros(3);
    const auto elements = mask.accessor<float, 1>();
    elements[0] = 1;
    const Tensor first = x * mask;
    elements[1] = arange(4).sum().item<float>();
    return first + x * mask + cache + tensor({1.F, 2.F, 3.F});
  });
}

}  // namespace
}  // namespace retape::testing
