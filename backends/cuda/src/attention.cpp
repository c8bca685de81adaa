#include "retape/kernels/attention.h"

#include "kernels/attention_arguments.h"
#include "launch.h"
#include "libraries/attention_graph.h"
#include "retape/core/make.h"
#include "retape/kernels/direct.h"

namespace retape::cuda_backend {
namespace {

using kernels::AttentionSettings;
using kernels::AttentionTensors;

gpu::Tensor4d as_tensor4d(const Tensor& x) {
  if (!x.defined()) return {};
  return {x.data_ptr(), {x.stride(0), x.stride(1), x.stride(2), x.stride(3)}};
}

gpu::AttentionArguments arguments_for(const AttentionTensors& t, const Tensor& statistics,
                                      const AttentionSettings& settings) {
  gpu::AttentionArguments a{};
  a.query = as_tensor4d(t.query);
  a.key = as_tensor4d(t.key);
  a.value = as_tensor4d(t.value);
  a.mask = as_tensor4d(t.mask);
  a.mask_is_bool = t.mask.defined() && t.mask.dtype() == bool_;
  a.statistics = statistics.data_ptr();
  a.samples = t.query.size(0);
  a.heads = t.query.size(1);
  a.group = a.heads / t.key.size(1);
  a.queries = t.query.size(2);
  a.keys = t.key.size(2);
  a.features = t.key.size(3);
  a.value_features = t.value.size(3);
  a.scale = settings.scale;
  a.is_causal = settings.is_causal;
  if (settings.seed.defined()) a.seed = static_cast<const gpu::Uint64*>(settings.seed.data_ptr());
  a.kept_scale = settings.kept_scale();
  a.dropout_p = static_cast<float>(settings.dropout_p);
  return a;
}

void run(gpu::AttentionPhase phase, const Tensor& result, gpu::AttentionArguments a) {
  const OnDevice on(result);
  a.result = as_tensor4d(result);
  const int64_t features = result.size(3);
  const int64_t width = features <= 32 ? 32 : features <= 64 ? 64 : 128;
  const int64_t tiles = ceil_div(result.size(2), gpu::attention_tile(result.element_size()));
  const int64_t blocks = result.size(0) * result.size(1) * tiles * ceil_div(features, width);
  launch(on, {"attention.h", "Attention", result.dtype(), phase, width},
         {grid_size(on, blocks), dim3(gpu::attention_side, gpu::attention_side)}, a);
}

void attention(const AttentionTensors& tensors, const Tensor& statistics,
               const AttentionSettings& settings) {
  if (dnn::try_attention(tensors, statistics, settings)) return;
  run(gpu::forward_phase, tensors.output, arguments_for(tensors, statistics, settings));
}

void attention_backward(const AttentionTensors& grads, const AttentionTensors& tensors,
                        const Tensor& statistics, const AttentionSettings& settings) {
  if (dnn::try_attention_backward(grads, tensors, statistics, settings)) return;
  gpu::AttentionArguments a = arguments_for(tensors, statistics, settings);
  const Tensor terms =
      detail::make_empty(grads.output.shape(), statistics.dtype(), statistics.device());
  const Tensor delta = kernels::direct::sum(
      kernels::direct::map<pointwise::Mul>(terms, grads.output, tensors.output), 3);
  a.delta = delta.data_ptr();
  a.grad = as_tensor4d(grads.output);
  // If the mask's gradient is summed over the queries, each thread first accumulates into a row of
  // its own, and those rows are summed afterwards.
  const bool sums_mask = grads.mask.defined() && grads.mask.size(2) < a.queries;
  a.mask_grad_rows = sums_mask ? gpu::attention_side : a.queries;
  Tensor mask_grad = grads.mask;
  if (sums_mask) {
    const Shape shape = {a.samples, a.heads, a.mask_grad_rows, a.keys};
    mask_grad =
        kernels::direct::fill(detail::make_empty(shape, mask_grad.dtype(), mask_grad.device()), 0);
  }
  a.mask_grad = as_tensor4d(mask_grad);
  run(gpu::query_grad_phase, grads.query, a);
  run(gpu::key_grad_phase, grads.key, a);
  run(gpu::value_grad_phase, grads.value, a);
  if (sums_mask) kernels::direct::copy(grads.mask, kernels::direct::sum(mask_grad, 2));
}

}  // namespace

void install_attention() {
  kernels::attention.set(DeviceType::cuda, attention);
  kernels::attention_backward.set(DeviceType::cuda, attention_backward);
}

}  // namespace retape::cuda_backend
