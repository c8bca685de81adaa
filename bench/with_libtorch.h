#pragma once

#include <ATen/Parallel.h>
#include <ATen/autocast_mode.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/cuda.h>
#include <torch/types.h>
#include <torch/utils.h>

#ifdef BENCH_LIBTORCH_CUDA
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAStream.h>
#endif

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "workload.h"

// The calls that the two libraries spell differently. with_retape.h has the same names.

namespace bench {

namespace lib = at;
using lib::Tensor;
using NoGrad = torch::NoGradGuard;

inline at::Device device() { return {device_name()}; }
inline void wait_for_card() { torch::cuda::synchronize(); }
inline Tensor normal_noise(const std::vector<int64_t>& shape) { return at::randn(shape, device()); }

template <class T>
Tensor from_values(const std::vector<T>& values, const std::vector<int64_t>& shape) {
  return at::tensor(at::ArrayRef<T>(values)).view(shape).to(device()).clone();
}

inline std::vector<double> values_of(const Tensor& tensor) {
  const Tensor values = tensor.detach().cpu().to(at::kDouble).contiguous();
  const double* first = values.data_ptr<double>();
  return {first, first + values.numel()};
}

inline Tensor convolve(const Tensor& x, const Tensor& weight, const Tensor& bias, int64_t stride,
                       int64_t padding) {
  return at::conv2d(x, weight, bias, stride, padding);
}

inline Tensor cross_entropy(const Tensor& logits, const Tensor& target) {
  return at::cross_entropy_loss(logits, target);
}

inline Tensor embed(const Tensor& tokens, const Tensor& table) {
  return at::embedding(table, tokens);
}

inline Tensor batch_norm_in_training(const Tensor& x, const Tensor& mean, const Tensor& variance,
                                     const Tensor& weight, const Tensor& bias) {
  return at::batch_norm(x, weight, bias, mean, variance, /*training=*/true, /*momentum=*/0.1,
                        /*eps=*/1e-5, /*cudnn_enabled=*/true);
}

/// It chooses the fused kernel, on the CPU too.
inline Tensor causal_attention(const Tensor& query, const Tensor& key, const Tensor& value) {
  return at::scaled_dot_product_attention(query, key, value, /*attn_mask=*/{}, /*dropout_p=*/0,
                                          /*is_causal=*/true);
}

/// On the CPU it gives the LSTM to oneDNN's RNN primitive.
inline Tensor recur(Recurrent kind, const Tensor& x, const std::vector<Tensor>& weights) {
  const auto layers = static_cast<int64_t>(weights.size() / 4);
  const Tensor zeros = x.new_zeros({layers, x.size(1), weights[1].size(1)});
  if (kind == Recurrent::gru) {
    return std::get<0>(at::gru(x, zeros, weights, /*has_biases=*/true, layers, /*dropout=*/0,
                               /*train=*/true, /*bidirectional=*/false, /*batch_first=*/false));
  }
  return std::get<0>(at::lstm(x, {zeros, zeros}, weights, /*has_biases=*/true, layers,
                              /*dropout=*/0, /*train=*/true, /*bidirectional=*/false,
                              /*batch_first=*/false));
}

inline Tensor with_channels_last(const Tensor& x) {
  return x.clone(at::MemoryFormat::ChannelsLast);
}

inline Tensor to_bfloat16(const Tensor& x) { return x.to(at::kBFloat16); }
inline Tensor solve_system(const Tensor& a, const Tensor& b) { return at::linalg_solve(a, b); }
inline Tensor inverse_of(const Tensor& a) { return at::linalg_inv(a); }
inline Tensor cholesky_factor(const Tensor& a) { return at::linalg_cholesky(a); }

inline Tensor slope(const Tensor& y, const Tensor& x) {
  return torch::autograd::grad({y}, {x}, {at::ones_like(y)}, {}, /*create_graph=*/true)[0];
}

/// What Python's torch.autograd.functional.jacobian does for vectors.
inline Tensor jacobian_at(const std::function<Tensor(const Tensor&)>& function,
                          const Tensor& point) {
  const Tensor x = point.detach().requires_grad_();
  const Tensor y = function(x);
  std::vector<Tensor> rows;
  for (int64_t i = 0; i < y.numel(); ++i) {
    rows.push_back(torch::autograd::grad({y[i]}, {x}, {}, /*retain_graph=*/true)[0]);
  }
  return lib::stack(rows);
}

inline Tensor value_of_jvp(const std::function<Tensor(const Tensor&)>& /*function*/,
                           const Tensor& /*x*/, const Tensor& /*direction*/) {
  throw std::invalid_argument("libtorch has no jvp");
}

inline std::function<bool()> compile_step(std::function<Tensor()>& /*step*/) {
  throw std::runtime_error("libtorch cannot compile a step");
}

/// What Python's torch.autocast does.
class Bfloat16Autocast {
 public:
  Bfloat16Autocast() {
    at::autocast::set_autocast_dtype(device().type(), at::kBFloat16);
    at::autocast::set_autocast_enabled(device().type(), true);
  }
  ~Bfloat16Autocast() {
    at::autocast::set_autocast_enabled(device().type(), false);
    at::autocast::clear_cache();
  }
};

#ifdef BENCH_LIBTORCH_CUDA
/// The default stream cannot be recorded, so the process leaves it for good.
inline void prepare_for_graph() {
  wait_for_card();
  c10::cuda::setCurrentCUDAStream(c10::cuda::getStreamFromPool());
}

struct Graph : at::cuda::CUDAGraph {
  explicit Graph(const std::function<void()>& work) {
    wait_for_card();
    capture_begin();
    work();
    capture_end();
  }
};
#else
inline void prepare_for_graph() { throw std::runtime_error("this libtorch has no CUDA"); }

struct Graph {
  explicit Graph(const std::function<void()>& /*work*/) {}
  void replay() {}
};
#endif

/// The fused kernel behind Python's Adam(fused=True), which torch::optim::Adam does not use.
class Adam {
 public:
  explicit Adam(std::vector<Tensor> parameters) : parameters_(std::move(parameters)) {
    for (const Tensor& parameter : parameters_) {
      exp_avgs_.push_back(at::zeros_like(parameter));
      exp_avg_sqs_.push_back(at::zeros_like(parameter));
    }
    steps_.assign(parameters_.size(), at::zeros({}, device()));
  }

  void zero_grad() {
    for (Tensor& parameter : parameters_) parameter.mutable_grad().reset();
  }

  void step() {
    const torch::NoGradGuard off;
    for (const Tensor& parameter : parameters_) grads_.push_back(parameter.grad());
    // All parameters share one tensor for their step count.
    if (steps_[0].is_cpu()) {
      *steps_[0].data_ptr<float>() += 1;
    } else {
      steps_[0].add_(1);
    }
    at::_fused_adam_(parameters_, grads_, exp_avgs_, exp_avg_sqs_, {}, steps_, /*lr=*/1e-3,
                     /*beta1=*/0.9, /*beta2=*/0.999, /*weight_decay=*/0, /*eps=*/1e-8,
                     /*amsgrad=*/false, /*maximize=*/false);
    grads_.clear();
  }

 private:
  std::vector<Tensor> parameters_;
  std::vector<Tensor> grads_;
  std::vector<Tensor> exp_avgs_;
  std::vector<Tensor> exp_avg_sqs_;
  std::vector<Tensor> steps_;
};

}  // namespace bench
