#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>
#include <numeric>
#include <optional>
#include <random>
#include <vector>

#include "workload.h"

#ifdef BENCH_LIBTORCH
#include "with_libtorch.h"
#else
#include "with_retape.h"
#endif

// The parts that workloads are made of. All data comes from the standard library's generator, so
// both libraries start from the same numbers.

namespace bench {

using Sizes = std::vector<int64_t>;

inline int64_t count_of(const Sizes& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

inline std::mt19937& data_generator() {
  static std::mt19937 generator;
  return generator;
}

/// Uniform between -bound and bound.
inline Tensor uniform(const Sizes& shape, float bound = 1) {
  std::uniform_real_distribution<float> distribution(-bound, bound);
  std::vector<float> values(count_of(shape));
  for (float& value : values) value = distribution(data_generator());
  return from_values(values, shape);
}

inline Tensor filled(int64_t count, float value) {
  return from_values(std::vector<float>(count, value), {count});
}

inline Tensor labels(const Sizes& shape, int64_t classes) {
  std::vector<int64_t> values(count_of(shape));
  for (int64_t& value : values) value = static_cast<int64_t>(data_generator()() % classes);
  return from_values(values, shape);
}

/// A sum with random signs, which any wrong or misplaced element changes. A scalar is kept as it
/// is.
inline double digest(const Tensor& tensor) {
  std::mt19937 signs;
  double sum = 0;
  double sign = 1;
  for (const double value : values_of(tensor)) {
    sum += sign * value;
    sign = signs() % 2 == 0 ? 1 : -1;
  }
  return sum;
}

/// Times `compute`, which returns a tensor.
template <class Compute>
Job computation(Compute compute, double flops = 0) {
  return {.run = [=] { compute(); },
          .check = [=] { return digest(compute()); },
          .flops = [=] { return flops; }};
}

using Layer = std::function<Tensor(const Tensor&)>;

/// Trains on one batch and returns the loss, or computes some other result.
using Step = std::function<Tensor()>;

/// A computation that can be compiled. The check is then of the tenth run, which is replayed.
inline Job compilable(Step step) {
  if (!is_compared_with_compiled()) return computation(step);
  const auto has_replayed = is_compiled() ? compile_step(step) : nullptr;
  const auto tenth_result = [=] {
    for (int i = 1; i < 10; ++i) step();
    return digest(step());
  };
  return {.run = step, .check = tenth_result, .has_replayed = has_replayed};
}

/// A forward pass that records nothing, with or without its tangent.
inline Job forward_pass(const Layer& function, const Tensor& x) {
  return computation([=, direction = x.clone(), with_tangent = has_tangent()] {
    const NoGrad off;
    return with_tangent ? value_of_jvp(function, x, direction) : function(x);
  });
}

/// Runs three steps, which make what is made on first use, and records the next.
inline Step as_graph(const Step& step) {
  prepare_for_graph();
  for (int i = 0; i < 3; ++i) step();
  Tensor loss;
  const auto graph = std::make_shared<Graph>([&] { loss = step(); });
  // The step owns the tensors on which the graph works.
  return [graph, loss, step] {
    graph->replay();
    return loss;
  };
}

struct NetOptions {
  bool channels_last = false;  ///< for the images and the convolutions' weights
  bool bfloat16 = false;       ///< autocast, around the forward pass and the loss
  bool graph = false;          ///< recorded once on a card, and then replayed
};

/// Makes layers, keeps their parameters and counts the arithmetic of their products.
class Net {
 public:
  explicit Net(const NetOptions& options = {}) : options_(options) {}

  Layer linear(int64_t inputs, int64_t outputs) {
    return layer({outputs, inputs}, true,
                 [](const Tensor& x, const Tensor& weight, const Tensor& bias) {
                   return lib::linear(x, weight, bias);
                 });
  }

  /// Padded so that a stride of 1 keeps the image's size.
  Layer conv(int64_t inputs, int64_t outputs, int64_t window, int64_t stride = 1,
             bool has_bias = true) {
    return layer({outputs, inputs, window, window}, has_bias,
                 [=](const Tensor& x, const Tensor& weight, const Tensor& bias) {
                   return convolve(x, weight, bias, stride, window / 2);
                 });
  }

  Layer batch_norm(int64_t channels) {
    const Tensor weight = parameter(filled(channels, 1));
    const Tensor bias = parameter(filled(channels, 0));
    return [=, mean = filled(channels, 0), variance = filled(channels, 1)](const Tensor& x) {
      return batch_norm_in_training(x, mean, variance, weight, bias);
    };
  }

  Layer layer_norm(int64_t width) {
    const Tensor weight = parameter(filled(width, 1));
    const Tensor bias = parameter(filled(width, 0));
    return [=](const Tensor& x) { return lib::layer_norm(x, {width}, weight, bias); };
  }

  /// Causal self-attention over (batch, tokens, width), with its two projections.
  Layer attention(int64_t width, int64_t heads) {
    const Layer into_heads = linear(width, 3 * width);
    const Layer from_heads = linear(width, width);
    return [=, flops = flops_](const Tensor& x) {
      const auto parts = into_heads(x).unflatten(2, {3 * heads, -1}).transpose(1, 2).chunk(3, 1);
      // Two products in three passes, over the half of the scores that the mask leaves.
      *flops += static_cast<double>(6 * x.numel() * x.size(1));
      return from_heads(causal_attention(parts[0], parts[1], parts[2]).transpose(1, 2).flatten(2));
    };
  }

  /// Stacked layers over (steps, batch, inputs), which give each step's output.
  Layer recurrent(Recurrent kind, int64_t inputs, int64_t state, int layers) {
    const int64_t width = (kind == Recurrent::lstm ? 4 : 3) * state;
    const float bound = 1 / std::sqrt(static_cast<float>(state));
    std::vector<Tensor> weights;
    for (int i = 0; i < layers; ++i) {
      for (const Sizes& shape :
           {Sizes{width, i == 0 ? inputs : state}, {width, state}, {width}, {width}}) {
        weights.push_back(parameter(uniform(shape, bound)));
      }
    }
    return [=, flops = flops_](const Tensor& x) {
      const int64_t depth = (x.requires_grad() ? 3 : 2) * inputs + 3 * state * (2 * layers - 1);
      *flops += static_cast<double>(2 * x.size(0) * x.size(1) * width * depth);
      return recur(kind, x, weights);
    };
  }

  Tensor parameter(Tensor values) { return parameters_.emplace_back(values.requires_grad_()); }

  Job training(const Sizes& batch, int64_t classes, const Layer& forward) const {
    const Tensor x = laid_out(uniform(batch));
    return training_on(x, labels({batch[0]}, classes), forward);
  }

  Job training_on(const Tensor& x, const Tensor& y, const Layer& forward) const {
    if (is_forward_only() && x.is_floating_point()) return forward_pass(forward, x);
    return minimising([=, bfloat16 = options_.bfloat16] {
      std::optional<Bfloat16Autocast> autocast;
      if (bfloat16) autocast.emplace();
      return cross_entropy(forward(x), y);
    });
  }

  /// Times a step on one batch. The check is the loss of the tenth step, or of the third if
  /// steps are long.
  template <class Loss>
  Job minimising(Loss compute_loss) const {
    Step step = [=, flops = flops_, adam = std::make_shared<Adam>(parameters_)] {
      *flops = 0;
      adam->zero_grad();
      const Tensor loss = compute_loss();
      loss.backward();
      adam->step();
      return loss.detach();
    };
    if (options_.graph) step = as_graph(step);
    const auto has_replayed = is_compiled() ? compile_step(step) : nullptr;
    const auto later_loss = [=, flops = flops_] {
      for (int i = 1; i < (*flops > long_step ? 3 : 10); ++i) step();
      return digest(step());
    };
    return {.run = step,
            .check = later_loss,
            .tolerance = options_.bfloat16 ? 5e-3 : 1e-3,
            .flops = [flops = flops_] { return *flops; },
            .has_replayed = has_replayed};
  }

 private:
  /// A step of more arithmetic than this is too slow to run ten times for the check alone.
  static constexpr double long_step = 10e9;

  Tensor laid_out(const Tensor& x) const {
    return options_.channels_last && x.dim() == 4 ? with_channels_last(x) : x;
  }

  template <class Apply>
  Layer layer(const Sizes& weight_shape, bool has_bias, Apply apply) {
    const int64_t fan_in = count_of(weight_shape) / weight_shape[0];
    const float bound = 1 / std::sqrt(static_cast<float>(fan_in));
    const Tensor weight = parameter(laid_out(uniform(weight_shape, bound)));
    const Tensor bias = has_bias ? parameter(uniform({weight_shape[0]}, bound)) : Tensor();
    return [=, flops = flops_](const Tensor& x) {
      Tensor y = apply(x, weight, bias);
      const int64_t passes = x.requires_grad() ? 3 : 2;
      *flops += static_cast<double>(passes * 2 * y.numel() * fan_in);
      return y;
    };
  }

  NetOptions options_;
  std::vector<Tensor> parameters_;
  std::shared_ptr<double> flops_ = std::make_shared<double>();
};

}  // namespace bench
