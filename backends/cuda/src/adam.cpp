#include "install.h"
#include "launch.h"
#include "retape/kernels/network.h"

namespace retape::cuda_backend {
namespace {

using gpu::AdamArguments;

void adam(std::span<const kernels::AdamState> states, const kernels::AdamSettings& settings) {
  const OnDevice on(settings.lr);
  AdamArguments batch{settings.lr.data_ptr<double>(),
                      settings.beta1,
                      settings.beta2,
                      settings.eps,
                      settings.weight_decay,
                      0,
                      {}};
  for (const DType dtype : {float32, float64}) {
    int64_t blocks = 0;
    const auto flush = [&] {
      launch_over(on, {"adam.h", "CountAdamStep"}, batch.count, batch);
      launch(on, {"adam.h", "Adam", dtype}, {static_cast<unsigned>(blocks), gpu::max_threads},
             batch);
      batch.count = 0;
      blocks = 0;
    };
    for (const kernels::AdamState& state : states) {
      if (state.parameter.dtype() != dtype) continue;
      blocks += divided_up(state.parameter.numel(), AdamArguments::block_elements);
      batch.shares[batch.count++] = {state.parameter.data_ptr(),
                                     state.grad.data_ptr(),
                                     state.exp_avg.data_ptr(),
                                     state.exp_avg_sq.data_ptr(),
                                     state.step.data_ptr<double>(),
                                     state.parameter.numel(),
                                     blocks};
      if (batch.count == AdamArguments::max_shares) flush();
    }
    if (batch.count > 0) flush();
  }
}

}  // namespace

void install_adam() { kernels::adam.set(DeviceType::cuda, adam); }

}  // namespace retape::cuda_backend
