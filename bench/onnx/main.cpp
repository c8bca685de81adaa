// Times imported MLPs at a batch of 1 beside onnxruntime, each on one thread and from C++.

#include <onnxruntime_cxx_api.h>
#include <retape/onnx.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>

#include "command_line.h"

namespace rt = retape;

namespace {

using Call = std::function<void()>;

/// As PyTorch writes it, with Gemm, or as Keras and scikit-learn do, with MatMul and Add.
std::string mlp_file(const rt::Shape& sizes, bool with_gemm) {
  std::vector<rt::Tensor> weights;
  std::vector<rt::Tensor> biases;
  for (int64_t i = 1; i < sizes.size(); ++i) {
    const rt::Shape shape =
        with_gemm ? rt::Shape{sizes[i], sizes[i - 1]} : rt::Shape{sizes[i - 1], sizes[i]};
    weights.push_back((rt::randn(shape) / std::sqrt(sizes[i - 1])).requires_grad_());
    biases.push_back(rt::randn(sizes[i]).requires_grad_());
  }
  const auto mlp = [&](rt::Tensor x) {
    for (size_t i = 0; i < weights.size(); ++i) {
      if (i > 0) x = with_gemm ? x.tanh() : x.relu();
      x = with_gemm ? rt::linear(x, weights[i], biases[i]) : x.matmul(weights[i]) + biases[i];
    }
    return x;
  };
  return rt::onnx::save_to_bytes(mlp, {rt::zeros({1, sizes[0]})}, {.dynamic_batch = true});
}

/// The mean over 20 ms, which includes a compiled function's periodic checks.
double seconds_of(const Call& call) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  int64_t calls = 0;
  for (; Clock::now() - start < std::chrono::milliseconds(20); calls += 64) {
    for (int i = 0; i < 64; ++i) call();
  }
  return std::chrono::duration<double>(Clock::now() - start).count() / static_cast<double>(calls);
}

/// The calls take turns, so that a slow spell of the machine meets them all.
std::vector<double> median_seconds(const std::vector<Call>& calls, int64_t rounds) {
  std::vector<std::vector<double>> times(calls.size());
  for (int64_t round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < calls.size(); ++i) times[i].push_back(seconds_of(calls[i]));
  }
  std::vector<double> medians;
  for (std::vector<double>& each : times) {
    std::ranges::sort(each);
    medians.push_back(each[each.size() / 2]);
  }
  return medians;
}

Ort::Value as_ort_value(const rt::Tensor& x) {
  return Ort::Value::CreateTensor<float>(
      Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault), x.data_ptr<float>(),
      x.numel(), x.shape().data(), x.dim());
}

void compare(const Ort::Env& env, const rt::Shape& sizes, bool with_gemm, int64_t rounds) {
  const std::string file = mlp_file(sizes, with_gemm);
  const rt::NoGrad off;
  const rt::Tensor x = rt::randn({1, sizes[0]});
  const rt::onnx::Model net = rt::onnx::load_from_bytes(file);
  const auto compiled = rt::compile(
      [](const rt::onnx::Model& model, const rt::Tensor& input) { return model(input); },
      {.fullgraph = true});

  // onnxruntime gets its quickest call: all its optimisations, and a result that is there already.
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  Ort::Session session(env, file.data(), file.size(), options);
  const rt::Tensor y = rt::zeros({1, sizes.back()});
  const Ort::Value input = as_ort_value(x);
  Ort::Value output = as_ort_value(y);
  const Ort::RunOptions run;
  const char* const names[] = {"input", "output"};

  const std::vector<double> seconds =
      median_seconds({[&] { compiled(net, x); }, [&] { net(x); },
                      [&] { session.Run(run, &names[0], &input, 1, &names[1], &output, 1); }},
                     rounds);
  RETAPE_CHECK(compiled(net, x).allclose(y, {.rtol = 1e-4, .atol = 1e-5}), Error,
               "the results differ");
  fmt::print("| {} | {} | {:.2f} µs | {:.2f} µs | {:.2f} µs | {:.2f} |\n", rt::brief(sizes),
             with_gemm ? "Gemm, Tanh" : "MatMul, Add, Relu", seconds[0] * 1e6, seconds[1] * 1e6,
             seconds[2] * 1e6, seconds[2] / seconds[0]);
}

}  // namespace

int main(int argc, char** argv) {
  int64_t rounds = 31;
  cli::Flags flags("./dev bench --onnx", "Times imported MLPs beside onnxruntime.");
  flags.add("--rounds N", rounds, "how often each is timed");
  return flags.run(argc, argv, [&] {
    rt::set_num_threads(1);
    const Ort::Env env;
    fmt::print(
        "| Layers | Nodes | Compiled | Eager | onnxruntime {} | Times faster "
        "|\n|---|---|--:|--:|--:|--:|\n",
        Ort::GetVersionString());
    for (const rt::Shape& sizes : {rt::Shape{17, 64, 64, 6},
                                   {31, 127, 131, 11},
                                   {784, 256, 128, 10},
                                   {256, 1024, 1024, 16}}) {
      for (const bool with_gemm : {true, false}) compare(env, sizes, with_gemm, rounds);
    }
  });
}
