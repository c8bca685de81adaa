#include "faults.h"
#include "launch.h"
#include "retape/kernels/network.h"

namespace retape::cuda_backend {
namespace {

void* address_of(const Tensor& x) { return x.defined() ? x.data_ptr() : nullptr; }

void run(const Tensor& result, const kernels::ClassScores& scores, const Tensor& total_weight,
         const Tensor& grad) {
  const OnDevice on(result);
  const Tensor& logits = scores.logits;
  launch(on, {"cross_entropy.h", "CrossEntropy", logits.dtype(), grad.defined()},
         TeamLayout(logits.size(0), logits.size(1), false).geometry(on),
         gpu::CrossEntropyArguments{.result = result.data_ptr(),
                                    .total_weight = address_of(total_weight),
                                    .logits = logits.data_ptr(),
                                    .target = integers_of(scores.target),
                                    .weight = address_of(scores.weight),
                                    .grad = address_of(grad),
                                    .grad_stride = grad.defined() ? grad.stride(0) : 0,
                                    .rows = logits.size(0),
                                    .classes = logits.size(1),
                                    .ignore_index = scores.ignore_index,
                                    .label_smoothing = scores.label_smoothing,
                                    .fault = fault_record(on.device()),
                                    .op = "cross_entropy"});
}

void cross_entropy(const Tensor& losses, const Tensor& total_weight,
                   const kernels::ClassScores& scores) {
  run(losses, scores, total_weight, {});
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
