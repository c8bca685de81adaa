#include "faults.h"
#include "install.h"
#include "launch.h"
#include "retape/kernels/network.h"

namespace retape::cuda_backend {
namespace {

void run(const Tensor& result, const kernels::ClassScores& scores, const Tensor& count,
         const Tensor& grad) {
  const OnDevice on(result);
  const Tensor& logits = scores.logits;
  launch(on, {"cross_entropy.h", "CrossEntropy", logits.dtype(), grad.defined()},
         Teams(logits.size(0), logits.size(1), false).geometry(on),
         gpu::CrossEntropyArguments{.result = result.data_ptr(),
                                    .count = count.defined() ? count.data_ptr() : nullptr,
                                    .logits = logits.data_ptr(),
                                    .target = integers_of(scores.target),
                                    .grad = grad.defined() ? grad.data_ptr() : nullptr,
                                    .grad_stride = grad.defined() ? grad.stride(0) : 0,
                                    .rows = logits.size(0),
                                    .classes = logits.size(1),
                                    .ignore_index = scores.ignore_index,
                                    .fault = fault_record(on.device()),
                                    .op = "cross_entropy"});
}

void cross_entropy(const Tensor& losses, const Tensor& count, const kernels::ClassScores& scores) {
  run(losses, scores, count, {});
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
