// The arguments of each norm, and the running statistics.

#include <limits>

#include "families.h"
#include "normalization/norm_op.h"
#include "retape/core/layout.h"
#include "retape/ops/recomputation.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using detail::NormBody;
using detail::NormKind;
using detail::NormOp;
using detail::NormSets;

constexpr AutocastRule as_given = AutocastRule::none;
constexpr AutocastRule wide = AutocastRule::float32_off_cpu;

constexpr NormKind layer{
    "layer_norm", 3, false, wide, &kernels::layer_norm, &kernels::layer_norm_backward};
constexpr NormKind rms{
    "rms_norm", 1, false, wide, &kernels::layer_norm, &kernels::layer_norm_backward};
constexpr NormKind group{
    "group_norm", 3, true, wide, &kernels::group_norm, &kernels::group_norm_backward};
constexpr NormKind instance{
    "instance_norm", 4, false, as_given, &kernels::group_norm, &kernels::group_norm_backward};
constexpr NormKind batch{
    "batch_norm", 4, true, as_given, &kernels::batch_norm, &kernels::batch_norm_backward};

void check_shape(const char* op, const char* role, const Tensor& parameter, const Shape& expected) {
  RETAPE_CHECK(!parameter.defined() || parameter.shape() == expected, ShapeError,
               "{}: expected a {} of shape {}, got {}", op, role, expected, parameter.shape());
}

NormBody over_last_dims(const char* op, const Tensor& input, const Shape& shape,
                        const Tensor& weight, const Tensor& bias, double eps) {
  const int64_t first = input.dim() - shape.size();
  RETAPE_CHECK(!shape.empty(), ShapeError, "{}: normalized_shape needs at least one size", op);
  RETAPE_CHECK(first >= 0 && input.shape().sublist(first, input.dim()) == shape, ShapeError,
               "{}: the input's shape {} does not end in normalized_shape {}", op, input.shape(),
               shape);
  check_shape(op, "weight", weight, shape);
  check_shape(op, "bias", bias, shape);
  return {NormSets::last_dims, shape.size(), eps, weight.defined()};
}

/// Checks what the norms over channels share, and returns the size of a sample's channel.
int64_t checked_positions(const char* op, const Tensor& input, const Tensor& weight,
                          const Tensor& bias) {
  RETAPE_CHECK(input.dim() >= 2, ShapeError, "{}: expected (batch, channels, ...), got shape {}",
               op, input.shape());
  check_shape(op, "weight", weight, input.size(1));
  check_shape(op, "bias", bias, input.size(1));
  int64_t positions = 1;
  for (int64_t d = 2; d < input.dim(); ++d) positions *= input.size(d);
  return positions;
}

struct RunningStatistics {
  const Tensor& mean;
  const Tensor& variance;

  void check(const char* op, int64_t channels, bool updated) const {
    RETAPE_CHECK(mean.defined() == variance.defined(), ValueError,
                 "{}: give both the running mean and the running variance, or neither", op);
    RETAPE_CHECK(mean.defined() || updated, ValueError,
                 "{}: outside training it needs a running mean and variance", op);
    if (!mean.defined()) return;
    check_shape(op, "running mean", mean, channels);
    check_shape(op, "running variance", variance, channels);
    for (const Tensor* running : {&mean, &variance}) {
      RETAPE_CHECK(!running->requires_grad() || !is_grad_enabled(), AutogradError,
                   "{}: running statistics have no gradient; detach them", op);
      RETAPE_CHECK(detail::is_writable(*running) || !updated, ValueError,
                   "{}: the running statistics are read-only or expanded; clone them first", op);
    }
  }

  /// Moves towards the statistics in a norm's results, or their average if each sample has its own.
  void update(const TensorList& results, double momentum) const {
    if (!mean.defined() || results[0].numel() == 0 || detail::is_recomputing()) return;
    const auto approach = [&](const Tensor& running, Tensor target) {
      if (target.numel() > running.numel()) target = target.view({-1, running.numel()}).mean(0);
      if (running.dtype() == target.dtype()) {
        running.lerp_(target, momentum);
      } else {
        running.copy_(running.to(target.dtype()).lerp_(target, momentum));
      }
    };
    approach(mean, results[2]);
    approach(variance, results[4]);
  }
};

}  // namespace

Tensor layer_norm(const Tensor& input, const Shape& normalized_shape, const Tensor& weight,
                  const Tensor& bias, const LayerNormOptions& options) {
  const NormOp<layer> op{
      over_last_dims(layer.name, input, normalized_shape, weight, bias, options.eps)};
  return call(op, input, weight, bias);
}

Tensor rms_norm(const Tensor& input, const Shape& normalized_shape, const Tensor& weight,
                const RmsNormOptions& options) {
  const double eps = options.eps.value_or(to_real(input.dtype()) == float64
                                              ? std::numeric_limits<double>::epsilon()
                                              : std::numeric_limits<float>::epsilon());
  const NormOp<rms> op{over_last_dims(rms.name, input, normalized_shape, weight, {}, eps)};
  if (!input.is_complex()) return call(op, input, weight, Tensor());
  // As in PyTorch, these are the squares of the numbers, not of their magnitudes.
  const Tensor rows = input.flatten(-normalized_shape.size());
  const Tensor normal = (rows * (rows.square().mean(-1, {.keepdim = true}) + eps).rsqrt())
                            .unflatten(-1, normalized_shape);
  return weight.defined() ? (normal * weight).to(input.dtype()) : normal;
}

Tensor group_norm(const Tensor& input, int64_t num_groups, const Tensor& weight, const Tensor& bias,
                  const GroupNormOptions& options) {
  const int64_t positions = checked_positions(group.name, input, weight, bias);
  RETAPE_CHECK(num_groups > 0, ValueError,
               "group_norm: the number of groups must be positive, got {}", num_groups);
  RETAPE_CHECK(input.size(1) % num_groups == 0, ShapeError,
               "group_norm: the channels of shape {} do not divide into {} groups", input.shape(),
               num_groups);
  RETAPE_CHECK(input.size(1) * positions > 0, ShapeError,
               "group_norm: only the batch can be empty, got shape {}", input.shape());
  RETAPE_CHECK(input.numel() != num_groups, ValueError,
               "group_norm: expected more than one value a group, got shape {} in {} groups",
               input.shape(), num_groups);
  // As in PyTorch, where there is nothing to compute the dtype does not matter.
  if (input.numel() == 0 && !input.is_floating_point()) return input.clone();
  const NormOp<group> op{{NormSets::channel_groups, num_groups, options.eps, weight.defined()}};
  return call(op, input, weight, bias);
}

Tensor instance_norm(const Tensor& input, const Tensor& running_mean, const Tensor& running_var,
                     const Tensor& weight, const Tensor& bias, const InstanceNormOptions& options) {
  const int64_t positions = checked_positions(instance.name, input, weight, bias);
  const bool measures = options.use_input_stats;
  RETAPE_CHECK(!measures || positions != 1, ValueError,
               "instance_norm: expected more than one value in a sample's channel, got shape {}",
               input.shape());
  const RunningStatistics running{running_mean, running_var};
  running.check(instance.name, input.size(1), measures);
  const NormSets sets = measures ? NormSets::sample_channels : NormSets::batch_channels;
  const NormOp<instance> op{{sets, 0, options.eps, weight.defined(), !measures}};
  TensorList results = call_all(op, InputList(input, weight, bias, running_mean, running_var));
  if (measures) running.update(results, options.momentum);
  return std::move(results[0]);
}

Tensor batch_norm(const Tensor& input, const Tensor& running_mean, const Tensor& running_var,
                  const Tensor& weight, const Tensor& bias, const BatchNormOptions& options) {
  if (input.dim() == 1 && input.numel() == 0) return input.clone();  // as PyTorch allows
  const int64_t positions = checked_positions(batch.name, input, weight, bias);
  const bool training = options.training;
  RETAPE_CHECK(!training || input.size(0) * positions != 1, ValueError,
               "batch_norm: training needs more than one value a channel, got shape {}",
               input.shape());
  RETAPE_CHECK(training ? options.eps > 0 : options.eps >= 0, ValueError,
               "batch_norm: eps must be positive, or zero outside training; got {}", options.eps);
  const RunningStatistics running{running_mean, running_var};
  running.check(batch.name, input.size(1), training);
  const NormOp<batch> op{{NormSets::batch_channels, 0, options.eps, weight.defined(), !training}};
  TensorList results = call_all(op, InputList(input, weight, bias, running_mean, running_var));
  if (training) running.update(results, options.momentum);
  return std::move(results[0]);
}

void detail::register_normalization_ops() {
  OpFamily("layers")
      .add<NormOp<batch>, NormOp<instance>, NormOp<layer>, NormOp<group>, NormOp<rms>>();
}

}  // namespace retape
