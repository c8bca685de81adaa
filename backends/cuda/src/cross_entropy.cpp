#include "faults.h"
#include "launch.h"
#include "retape/core/make.h"
#include "retape/kernels/direct.h"
#include "retape/kernels/network.h"

namespace retape::cuda_backend {
namespace {

void run(const Tensor& result, const kernels::ClassScores& scores, const Tensor& total_weights,
         const Tensor& grad) {
  const OnDevice on(result);
  const Tensor& logits = scores.logits;
  launch(on, {"cross_entropy.h", "CrossEntropy", logits.dtype(), grad.defined()},
         row_geometry(on, logits.size(0), logits.size(1), logits.dtype()),
         gpu::CrossEntropyArguments{.result = result.data_ptr(),
                                    .total_weights = address_of(total_weights),
                                    .logits = logits.data_ptr(),
                                    .target = integers_of(scores.target),
                                    .weight = address_of(scores.weight),
                                    .weight_row_stride = scores.weight_row_stride(),
                                    .grad = address_of(grad),
                                    .grad_stride = grad.defined() ? grad.stride(0) : 0,
                                    .rows = logits.size(0),
                                    .classes = logits.size(1),
                                    .ignore_index = scores.ignore_index,
                                    .target_share = scores.target_share,
                                    .smoothing_per_class = scores.share_per_class,
                                    .fault = fault_record(on.device()),
                                    .op = "cross_entropy"});
}

void cross_entropy(const Tensor& losses, const Tensor& total_weight,
                   const kernels::ClassScores& scores) {
  const int64_t parts = ceil_div(losses.numel(), gpu::CrossEntropyArguments::weighed_rows);
  if (parts == 1) return run(losses, scores, total_weight, {});
  const Tensor weights = detail::make_empty(parts, losses.dtype(), losses.device());
  run(losses, scores, weights, {});
  kernels::direct::copy(kernels::direct::view(total_weight, 1), kernels::direct::sum(weights, 0));
}

void cross_entropy_backward(const Tensor& logits_grad, const Tensor& grad,
                            const kernels::ClassScores& scores) {
  run(logits_grad, scores, {}, grad);
}

}  // namespace

void install_cross_entropy() {
  kernels::cross_entropy.set(DeviceType::cuda, cross_entropy);
  kernels::cross_entropy_backward.set(DeviceType::cuda, cross_entropy_backward);
}

}  // namespace retape::cuda_backend
