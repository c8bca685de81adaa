// The norms other than batch norm. Their kernels take contiguous tensors only.

#include "norm.h"

#include "kernels/norm_arguments.h"
#include "launch.h"
#include "retape/core/make.h"
#include "retape/kernels/direct.h"

namespace retape::cuda_backend {
namespace {

using kernels::NormStatistics;
using kernels::NormTensors;

enum class Sets : uint8_t { rows, groups, channels };

void* address(const Tensor& x) { return x.defined() ? x.data_ptr() : nullptr; }

gpu::NormArguments arguments_for(Sets kind, const Tensor& input, const Tensor& weight,
                                 const NormStatistics& statistics) {
  gpu::NormArguments a{};
  const int64_t sets = statistics.inverse_std.numel();
  a.samples = kind == Sets::rows ? sets : input.size(0);
  a.channels = kind == Sets::rows ? input.numel() / sets : input.size(1);
  a.positions = input.numel() / a.samples / a.channels;
  a.set_step = kind == Sets::channels ? 0 : sets / a.samples;
  a.width = kind == Sets::channels ? 1 : a.channels / a.set_step;
  a.input = input.data_ptr();
  a.weight = address(weight);
  a.mean = address(statistics.mean);
  a.inverse_std = address(statistics.inverse_std);
  a.variance = address(statistics.variance);
  a.eps = statistics.eps;
  return a;
}

void normalize(const Tensor& result, gpu::NormArguments a) {
  const OnDevice on(result);
  const Tensor written = result.is_contiguous()
                             ? result
                             : detail::make_empty(result.shape(), result.dtype(), result.device());
  a.result = written.data_ptr();
  launch(on, {"norm.h", "Normalize", result.dtype(), a.grad != nullptr},
         TeamLayout(a.samples * a.set_step, a.width * a.positions, false).geometry(on), a);
  if (!written.is_same(result)) kernels::direct::copy(result, written);
}

void sum_for_parameters(const NormTensors& grads, gpu::NormArguments a) {
  if (!grads.weight.defined() && !grads.bias.defined()) return;
  const OnDevice on(grads.output);
  const DType dtype = grads.output.dtype();
  const TeamLayout teams(a.channels, a.samples * a.positions, a.positions == 1);
  const int64_t pieces = teams.pieces(1024);
  const Tensor sums =
      detail::make_empty({pieces, 2, a.channels}, detail::widened(dtype), grads.output.device());
  a.result = sums.data_ptr();
  launch(on, {"norm.h", "NormParameterSums", dtype}, teams.geometry(on, pieces), a);
  const Tensor totals = pieces > 1 ? kernels::direct::sum(sums, 0) : sums;
  const auto give = [&](const Tensor& grad, int row) {
    kernels::direct::copy(
        grad, kernels::direct::view(kernels::direct::select(totals, 1, row), grad.shape()));
  };
  if (grads.weight.defined()) give(grads.weight, 0);
  if (grads.bias.defined()) give(grads.bias, 1);
}

template <Sets kind>
void forward(const NormTensors& tensors, const NormStatistics& statistics) {
  const Tensor input = kernels::direct::contiguous(tensors.input);
  gpu::NormArguments a = arguments_for(kind, input, tensors.weight, statistics);
  a.bias = address(tensors.bias);
  normalize(tensors.output, a);
}

template <Sets kind>
void backward(const NormTensors& grads, const Tensor& any_input, const Tensor& weight,
              const NormStatistics& statistics) {
  const Tensor input = kernels::direct::contiguous(any_input);
  const Tensor grad = kernels::direct::contiguous(grads.output);
  gpu::NormArguments a = arguments_for(kind, input, weight, statistics);
  a.grad = grad.data_ptr();
  if (grads.input.defined()) normalize(grads.input, a);
  sum_for_parameters(grads, a);
}

}  // namespace

void backward_with_given_statistics(const NormTensors& grads, const Tensor& input,
                                    const Tensor& weight, const NormStatistics& statistics) {
  gpu::NormArguments a = arguments_for(Sets::channels, input, weight, statistics);
  a.grad = grads.output.data_ptr();
  if (!input.is_contiguous()) a.samples *= std::exchange(a.positions, 1);
  sum_for_parameters(grads, a);
  if (!grads.input.defined()) return;
  Shape along_channels = Shape::filled(input.dim(), 1);
  along_channels[1] = a.channels;
  Tensor factor = statistics.inverse_std;
  if (weight.defined()) {
    factor = kernels::direct::map<pointwise::Mul>(detail::make_like(factor, factor.dtype()), factor,
                                                  weight);
  }
  kernels::direct::map<pointwise::Mul>(grads.input, grads.output,
                                       kernels::direct::view(factor, along_channels));
}

void install_norms() {
  kernels::layer_norm.set(DeviceType::cuda, forward<Sets::rows>);
  kernels::layer_norm_backward.set(DeviceType::cuda, backward<Sets::rows>);
  kernels::group_norm.set(DeviceType::cuda, forward<Sets::groups>);
  kernels::group_norm_backward.set(DeviceType::cuda, backward<Sets::groups>);
}

}  // namespace retape::cuda_backend
