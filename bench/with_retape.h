#pragma once

#include <retape/nn/detail/forms.h>
#include <retape/retape.h>

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <vector>

#include "workload.h"

// The calls that the two libraries spell differently. with_libtorch.h has the same names.

namespace bench {

namespace lib = retape;
using lib::cross_entropy;
using lib::NoGrad;
using lib::Tensor;

inline lib::Device device() { return device_name(); }
inline void wait_for_card() { lib::cuda::synchronize(); }
inline Tensor normal_noise(const std::vector<int64_t>& shape) {
  return lib::randn(shape, {.device = device()});
}

template <class T>
Tensor from_values(const std::vector<T>& values, const std::vector<int64_t>& shape) {
  return lib::tensor(values, shape, {.device = device()});
}

inline std::vector<double> values_of(const Tensor& tensor) { return tensor.to_vector<double>(); }

inline Tensor convolve(const Tensor& x, const Tensor& weight, const Tensor& bias, int64_t stride,
                       int64_t padding) {
  return lib::conv2d(x, weight, bias, {.stride = stride, .padding = padding});
}

inline Tensor embed(const Tensor& tokens, const Tensor& table) {
  return lib::embedding(tokens, table);
}

inline Tensor batch_norm_in_training(const Tensor& x, const Tensor& mean, const Tensor& variance,
                                     const Tensor& weight, const Tensor& bias) {
  return lib::batch_norm(x, mean, variance, weight, bias, {.training = true});
}

inline Tensor causal_attention(const Tensor& query, const Tensor& key, const Tensor& value) {
  return lib::scaled_dot_product_attention(query, key, value, {.is_causal = true});
}

/// The outputs of a built-in layer for (steps, batch, features), from a state of zeros. Each of its
/// layers has four `weights`, in PyTorch's order.
inline Tensor recur(Recurrent kind, const Tensor& x, const std::vector<Tensor>& weights) {
  std::vector<lib::nn::RecurrentWeights> layers;
  for (size_t i = 0; i < weights.size(); i += 4) {
    layers.push_back({weights[i], weights[i + 1], weights[i + 2], weights[i + 3], {}});
  }
  using lib::detail::CellKind;
  const lib::detail::RecurrentSettings settings{
      .kind = kind == Recurrent::lstm ? CellKind::lstm : CellKind::gru,
      .num_layers = std::ssize(layers)};
  return lib::detail::recur(x, {}, layers, settings, true).output;
}

inline Tensor with_channels_last(const Tensor& x) {
  return x.clone(lib::MemoryFormat::channels_last);
}

inline Tensor to_bfloat16(const Tensor& x) { return x.to(lib::bfloat16); }
inline Tensor solve_system(const Tensor& a, const Tensor& b) { return lib::linalg::solve(a, b); }
inline Tensor inverse_of(const Tensor& a) { return lib::linalg::inv(a); }
inline Tensor cholesky_factor(const Tensor& a) { return lib::linalg::cholesky(a); }

/// The gradient of the sum of `y`, which can be differentiated again.
inline Tensor slope(const Tensor& y, const Tensor& x) {
  return lib::autograd::grad({y}, {x},
                             {.grad_outputs = {lib::ones_like(y)}, .create_graph = true})[0];
}

inline Tensor jacobian_at(const std::function<Tensor(const Tensor&)>& function, const Tensor& x) {
  return lib::autograd::jacobian(function, x);
}

/// The function's value, from a call that also finds its derivative in a direction.
inline Tensor value_of_jvp(const std::function<Tensor(const Tensor&)>& function, const Tensor& x,
                           const Tensor& direction) {
  return lib::func::jvp(function, x, direction).first;
}

/// Replaces `step`, and returns what Job::has_replayed needs.
inline std::function<bool()> compile_step(std::function<Tensor()>& step) {
  const auto compiled = lib::compile(lib::trust_captures(step));
  step = compiled;
  return [compiled] {
    const lib::CompileReport report = compiled.report();
    if (report.eager_calls > 0) throw std::runtime_error(to_string(report));
    return report.replayed_calls > 0;
  };
}

class Bfloat16Autocast {
  lib::Autocast scope_{device(), {.dtype = lib::bfloat16}};
};

using lib::cuda::Graph;
inline void prepare_for_graph() {}

using lib::optim::Adam;

}  // namespace bench
