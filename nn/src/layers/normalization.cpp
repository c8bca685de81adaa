#include "retape/nn/normalization.h"

#include "parameter.h"
#include "repr.h"
#include "retape/core/layout.h"
#include "retape/nn/detail/forms.h"
#include "retape/nn/init.h"
#include "retape/ops/creation.h"
#include "retape/ops/normalization.h"
#include "retape/ops/recomputation.h"

namespace retape {
namespace detail {
namespace {

NormTensors tensors_of_norm(const RunningNorm& norm) {
  return {norm.weight, norm.bias, norm.running_mean, norm.running_var, norm.num_batches_tracked};
}

}  // namespace

Tensor batch_norm_layer(const Tensor& input, const NormTensors& tensors, bool training,
                        std::optional<double> momentum, double eps) {
  const auto& [weight, bias, mean, var, count] = tensors;
  const bool counts = training && count.defined();
  const double factor = counts && !momentum ? 1 / (count.item<double>() + 1) : momentum.value_or(0);
  Tensor output =
      batch_norm(input, mean, var, weight, bias, {training || !mean.defined(), factor, eps});
  // Activation checkpointing runs a forward twice, which is still one batch.
  if (counts && !is_recomputing()) count.add_(1);
  return output;
}

Tensor instance_norm_layer(const Tensor& input, bool batched, const NormTensors& tensors,
                           bool use_input_stats, std::optional<double> momentum, double eps) {
  const Tensor output =
      instance_norm(batched ? input : input.unsqueeze(0), tensors.running_mean, tensors.running_var,
                    tensors.weight, tensors.bias, {use_input_stats, momentum.value_or(0), eps});
  return batched ? output : output.squeeze(0);
}

Norm::Norm(std::string_view layer, const Shape& shape, bool affine, bool has_bias,
           const TensorOptions& type) {
  checked_numel(layer, shape);
  if (affine) weight = make_parameter(layer, shape, type);
  if (affine && has_bias) bias = make_parameter(layer, shape, type);
  reset_parameters();
}

void Norm::members(nn::Visitor& visitor) {
  visitor("weight", weight);
  visitor("bias", bias);
}

void Norm::reset_parameters() {
  if (weight.defined()) nn::init::ones_(weight);
  if (bias.defined()) nn::init::zeros_(bias);
}

RunningNorm::RunningNorm(std::string_view layer, int64_t features,
                         const nn::BatchNormOptions& options)
    : Norm(layer, features, options.affine, options.bias, {options.dtype, options.device}),
      num_features(features),
      eps(options.eps),
      momentum(options.momentum) {
  if (!options.track_running_stats) return;
  running_mean = zeros(features, {options.dtype, options.device});
  running_var = ones(features, {options.dtype, options.device});
  num_batches_tracked = zeros({}, {int64, options.device});
}

void RunningNorm::members(nn::Visitor& visitor) {
  Norm::members(visitor);
  visitor.buffer("running_mean", running_mean);
  visitor.buffer("running_var", running_var);
  visitor.buffer("num_batches_tracked", num_batches_tracked);
}

std::string RunningNorm::extra_repr() const {
  return fmt::format("{}, eps={}, momentum={}, affine={}, bias={}, track_running_stats={}",
                     num_features, repr(eps), repr(momentum), repr(weight.defined()),
                     repr(bias.defined()), repr(running_mean.defined()));
}

void RunningNorm::reset_parameters() {
  Norm::reset_parameters();
  reset_running_stats();
}

void RunningNorm::reset_running_stats() {
  if (!running_mean.defined()) return;
  running_mean.zero_();
  running_var.fill_(1);
  num_batches_tracked.zero_();
}

}  // namespace detail

namespace nn {

using detail::repr;

template <int N>
BatchNorm<N>::BatchNorm(int64_t features, const BatchNormOptions& options)
    : RunningNorm(fmt::format("BatchNorm{}d", N), features, options) {}

template <int N>
Tensor BatchNorm<N>::forward(const Tensor& input) const {
  RETAPE_CHECK(input.dim() == N + 2 || (N == 1 && input.dim() == 2), ShapeError,
               "BatchNorm{}d: expected {}{} dims, got shape {}", N, N == 1 ? "2 or " : "", N + 2,
               input.shape());
  return detail::batch_norm_layer(input, detail::tensors_of_norm(*this), is_training(), momentum,
                                  eps);
}

template <int N>
InstanceNorm<N>::InstanceNorm(int64_t features, const InstanceNormOptions& options)
    : RunningNorm(fmt::format("InstanceNorm{}d", N), features,
                  {options.eps, options.momentum, options.affine, options.track_running_stats,
                   options.device, options.dtype, options.bias}) {}

template <int N>
Tensor InstanceNorm<N>::forward(const Tensor& input) const {
  const bool batched = input.dim() == N + 2;
  RETAPE_CHECK(batched || input.dim() == N + 1, ShapeError,
               "InstanceNorm{}d: expected {} or {} dims, got shape {}", N, N + 1, N + 2,
               input.shape());
  return detail::instance_norm_layer(input, batched, detail::tensors_of_norm(*this),
                                     is_training() || !running_mean.defined(), momentum, eps);
}

template struct BatchNorm<1>;
template struct BatchNorm<2>;
template struct BatchNorm<3>;
template struct InstanceNorm<1>;
template struct InstanceNorm<2>;
template struct InstanceNorm<3>;

LayerNorm::LayerNorm(const Shape& shape, const LayerNormOptions& options)
    : Norm("LayerNorm", shape, options.elementwise_affine, options.bias,
           {options.dtype, options.device}),
      normalized_shape(shape),
      eps(options.eps) {}

std::string LayerNorm::extra_repr() const {
  return fmt::format("{}, eps={}, elementwise_affine={}, bias={}", detail::tuple(normalized_shape),
                     repr(eps), repr(weight.defined()), repr(bias.defined()));
}

Tensor LayerNorm::forward(const Tensor& input) const {
  return layer_norm(input, normalized_shape, weight, bias, {eps});
}

GroupNorm::GroupNorm(int64_t groups, int64_t channels, const GroupNormOptions& options)
    : Norm("GroupNorm", channels, options.affine, options.bias, {options.dtype, options.device}),
      num_groups(groups),
      num_channels(channels),
      eps(options.eps) {
  RETAPE_CHECK(groups > 0 && channels % groups == 0, ValueError,
               "GroupNorm: num_groups must be positive and divide {} channels, got {}", channels,
               groups);
}

std::string GroupNorm::extra_repr() const {
  return fmt::format("{}, {}, eps={}, affine={}, bias={}", num_groups, num_channels, repr(eps),
                     repr(weight.defined()), repr(bias.defined()));
}

Tensor GroupNorm::forward(const Tensor& input) const {
  return group_norm(input, num_groups, weight, bias, {eps});
}

RMSNorm::RMSNorm(const Shape& shape, const RMSNormOptions& options)
    : Norm("RMSNorm", shape, options.elementwise_affine, false, {options.dtype, options.device}),
      normalized_shape(shape),
      eps(options.eps) {}

std::string RMSNorm::extra_repr() const {
  return fmt::format("{}, eps={}, elementwise_affine={}", detail::tuple(normalized_shape),
                     repr(eps), repr(weight.defined()));
}

Tensor RMSNorm::forward(const Tensor& input) const {
  return rms_norm(input, normalized_shape, weight, {eps});
}

}  // namespace nn
}  // namespace retape
