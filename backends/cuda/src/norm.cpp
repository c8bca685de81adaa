#include <cmath>
#include <utility>

#include "kernels/norm_arguments.h"
#include "launch.h"
#include "retape/core/make.h"
#include "retape/kernels/direct.h"
#include "retape/kernels/normalization.h"

namespace retape::cuda_backend {
namespace {

using kernels::NormStatistics;
using kernels::NormTensors;

enum class Sets : uint8_t { rows, groups, channels };

gpu::NormArguments arguments_for(Sets kind, const Tensor& input, const Tensor& weight,
                                 const NormStatistics& statistics) {
  gpu::NormArguments a{};
  const int64_t sets = statistics.inverse_std.numel();
  a.samples = kind == Sets::rows ? sets : input.size(0);
  a.channels = kind == Sets::rows ? input.numel() / sets : input.size(1);
  int64_t positions = input.numel() / a.samples / a.channels;
  // To batch norm, each position of a channels-last tensor is a sample.
  if (!input.is_contiguous()) a.samples *= std::exchange(positions, 1);
  a.positions = divisor_for(positions);
  a.packets = divisor_for(packets_in(positions, input.dtype()));
  a.set_step = kind == Sets::channels ? 0 : sets / a.samples;
  a.width = kind == Sets::channels ? 1 : a.channels / a.set_step;
  a.input = input.data_ptr();
  a.weight = address_of(weight);
  a.mean = address_of(statistics.mean);
  a.mean_rest = address_of(statistics.mean_rest);
  a.inverse_std = address_of(statistics.inverse_std);
  a.variance = address_of(statistics.variance);
  a.eps = statistics.eps;
  a.root_eps = std::sqrt(statistics.eps);
  a.given = statistics.given;
  return a;
}

/// Takes the sums over each channel if `sums`, and writes the result if there is one.
void over_channels(gpu::ChannelJob job, const Tensor& input, gpu::NormArguments a, bool sums) {
  const OnDevice on(input);
  // The channels of one packet must share a sample's statistics, unless each has its own.
  const bool by_columns = a.positions.value == 1 && a.set_step <= 1;
  const int64_t items = by_columns ? packets_in(a.channels, input.dtype()) : a.channels;
  const TeamLayout teams(items, a.samples * a.packets.value, by_columns);
  a.pieces = teams.pieces();
  const Geometry all_pieces = teams.geometry(on, a.pieces);
  const auto run = [&](gpu::ChannelPhases phases, const Geometry& geometry) {
    a.phases = phases;
    launch(on, {"channels.h", "OverChannels", input.dtype(), by_columns, job}, geometry, a);
  };
  using enum gpu::ChannelPhases::Source;
  const bool applies = a.result != nullptr;
  if (!sums) return run({nothing, false, applies}, all_pieces);
  if (a.pieces == 1) return run({elements, true, applies}, all_pieces);

  const Tensor scratch = detail::make_empty({a.channels, a.pieces, 2}, float64, input.device());
  a.partials = address_of<gpu::ChannelSums>(scratch);
  run({elements, false, false}, all_pieces);
  // If the pieces are few, each block merges them for itself, and all write the same results.
  if (applies && a.pieces <= 2 * teams.size) return run({partials, true, true}, all_pieces);
  // A block for each item spreads the merging over the card.
  Geometry merging = TeamLayout(1, a.pieces, by_columns).geometry(on);
  merging.grid = grid_size(on, items);
  run({partials, true, false}, merging);
  if (applies) run({nothing, false, true}, all_pieces);
}

void batch_norm(const NormTensors& tensors, const NormStatistics& statistics) {
  gpu::NormArguments a = arguments_for(Sets::channels, tensors.input, tensors.weight, statistics);
  a.result = tensors.output.data_ptr();
  a.bias = address_of(tensors.bias);
  over_channels(gpu::batch_forward, tensors.input, a, !statistics.given);
}

void batch_norm_backward(const NormTensors& grads, const Tensor& input, const Tensor& weight,
                         const NormStatistics& statistics) {
  // The input's gradient needs the other two, wanted or not.
  const auto needed = [&](const Tensor& grad) {
    if (grad.defined() || statistics.given) return grad;
    return detail::make_like(statistics.mean, statistics.mean.dtype());
  };
  const Tensor weight_grad = needed(grads.weight);
  const Tensor bias_grad = needed(grads.bias);
  gpu::NormArguments a = arguments_for(Sets::channels, input, weight, statistics);
  a.result = address_of(grads.input);
  a.grad = grads.output.data_ptr();
  a.weight_grad = address_of(weight_grad);
  a.bias_grad = address_of(bias_grad);
  over_channels(gpu::batch_backward, input, a, a.weight_grad || a.bias_grad);
}

// The kernels of the other norms take contiguous tensors only.
void normalize(Sets kind, const Tensor& result, gpu::NormArguments a) {
  const OnDevice on(result);
  const Tensor written = result.is_contiguous()
                             ? result
                             : detail::make_empty(result.shape(), result.dtype(), result.device());
  a.result = written.data_ptr();
  launch(on, {"norm.h", "Normalize", result.dtype(), a.grad != nullptr, kind == Sets::groups},
         row_geometry(on, a.samples * a.set_step, a.width * a.positions.value, result.dtype()), a);
  if (!written.is_same(result)) kernels::direct::copy(result, written);
}

template <Sets kind>
void forward(const NormTensors& tensors, const NormStatistics& statistics) {
  const Tensor input = kernels::direct::contiguous(tensors.input);
  gpu::NormArguments a = arguments_for(kind, input, tensors.weight, statistics);
  a.bias = address_of(tensors.bias);
  normalize(kind, tensors.output, a);
}

template <Sets kind>
void backward(const NormTensors& grads, const Tensor& any_input, const Tensor& weight,
              const NormStatistics& statistics) {
  const Tensor input = kernels::direct::contiguous(any_input);
  const Tensor grad = kernels::direct::contiguous(grads.output);
  gpu::NormArguments a = arguments_for(kind, input, weight, statistics);
  a.grad = grad.data_ptr();
  a.weight_grad = address_of(grads.weight);
  a.bias_grad = address_of(grads.bias);
  if (grads.input.defined()) normalize(kind, grads.input, a);
  if (a.weight_grad || a.bias_grad) over_channels(gpu::parameter_sums, input, a, true);
}

}  // namespace

void install_norms() {
  kernels::layer_norm.set(DeviceType::cuda, forward<Sets::rows>);
  kernels::layer_norm_backward.set(DeviceType::cuda, backward<Sets::rows>);
  kernels::group_norm.set(DeviceType::cuda, forward<Sets::groups>);
  kernels::group_norm_backward.set(DeviceType::cuda, backward<Sets::groups>);
  kernels::batch_norm.set(DeviceType::cuda, batch_norm);
  kernels::batch_norm_backward.set(DeviceType::cuda, batch_norm_backward);
}

}  // namespace retape::cuda_backend
