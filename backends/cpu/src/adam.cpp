#include <algorithm>
#include <cmath>

#include "install.h"
#include "isa.h"
#include "retape/core/threads.h"
#include "retape/kernels/network.h"
#include "walk.h"

namespace retape::cpu_backend {
namespace {

using kernels::AdamSettings;
using kernels::AdamState;

void update(const AdamState& state, const AdamSettings& settings, int64_t begin, int64_t end) {
  const double step = *state.step.data_ptr<double>();
  const AdamStep factors{
      .beta1 = settings.beta1,
      .beta2 = settings.beta2,
      .eps = settings.eps,
      .weight_decay = settings.weight_decay,
      .step_size = *settings.lr.data_ptr<double>() / (1 - std::pow(settings.beta1, step)),
      .inverse_sqrt2 = 1 / std::sqrt(1 - std::pow(settings.beta2, step))};
  switch_float(state.parameter.dtype(), [&]<class T>() {
    float_loops<T>().adam(state.parameter.data_ptr<T>() + begin, state.grad.data_ptr<T>() + begin,
                          state.exp_avg.data_ptr<T>() + begin,
                          state.exp_avg_sq.data_ptr<T>() + begin, end - begin, factors);
  });
}

// The parameters count as one long array, so that threads are woken once and share evenly.
void adam(std::span<const AdamState> states, const AdamSettings& settings) {
  int64_t total = 0;
  for (const AdamState& state : states) {
    ++*state.step.data_ptr<double>();
    total += state.parameter.numel();
  }
  parallel_for(total, parallel_grain / 2, [&](int64_t begin, int64_t end) {
    for (const AdamState& state : states) {
      const int64_t count = state.parameter.numel();
      const int64_t first = std::max<int64_t>(begin, 0);
      if (first < std::min(end, count)) update(state, settings, first, std::min(end, count));
      begin -= count;
      end -= count;
    }
  });
}

}  // namespace

void install_adam() { kernels::adam.set(DeviceType::cpu, adam); }

}  // namespace retape::cpu_backend
