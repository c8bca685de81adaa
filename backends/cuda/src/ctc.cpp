#include "retape/kernels/ctc.h"

#include "launch.h"

namespace retape::cuda_backend {
namespace {

void launch_lattices(const ctc::Batch& batch, const Tensor& log_probs, bool is_forward) {
  const OnDevice on(log_probs);
  // The threads share a target's states, and in the backward also the times.
  const int64_t states = 2 * ceil_div(batch.label_count, batch.samples) + 1;
  const int64_t wanted = is_forward ? states : std::max<int64_t>(states, batch.steps);
  const int64_t threads =
      std::min<int64_t>(ceil_div(wanted, gpu::warp_size) * gpu::warp_size, gpu::max_threads);
  launch(on, {"ctc.h", "Ctc", log_probs.dtype(), is_forward},
         {grid_size(on, batch.samples), static_cast<unsigned>(threads)}, batch);
}

void ctc_forward(const Tensor& losses, const Tensor& alphas, const kernels::CtcInputs& inputs) {
  launch_lattices(kernels::ctc_batch(inputs, losses, alphas), inputs.log_probs, true);
}

void ctc_backward(const Tensor& log_probs_grad, const Tensor& betas, const Tensor& grad,
                  const Tensor& losses, const Tensor& alphas, const kernels::CtcInputs& inputs) {
  launch_lattices(kernels::ctc_batch(inputs, losses, alphas, betas, grad, log_probs_grad),
                  inputs.log_probs, false);
}

}  // namespace

void install_ctc() {
  kernels::ctc_forward.set(DeviceType::cuda, ctc_forward);
  kernels::ctc_backward.set(DeviceType::cuda, ctc_backward);
}

}  // namespace retape::cuda_backend
