#include "vector/math.h"
#include "vector/parts.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

template <class T>
[[gnu::flatten]] void adam(T* parameter, const T* grad, T* exp_avg, T* exp_avg_sq, int64_t count,
                           const AdamStep& step) {
  using V = Vec<T>;
  const bool decays = step.weight_decay != 0;
  const V weight_decay = step.weight_decay;
  const V mean_rate = 1 - step.beta1;
  const V square_rate = 1 - step.beta2;
  const V beta2 = step.beta2;
  const V eps = step.eps;
  const V step_size = step.step_size;
  const V correction = step.inverse_sqrt2;
  for_each_vector<V>(count, [&](int64_t i, auto... rest) {
    const V p = V::load(parameter + i, rest...);
    V g = V::load(grad + i, rest...);
    if (decays) g = g + weight_decay * p;
    V mean = V::load(exp_avg + i, rest...);
    mean = mean + mean_rate * (g - mean);
    const V square = beta2 * V::load(exp_avg_sq + i, rest...) + square_rate * g * g;
    mean.store(exp_avg + i, rest...);
    square.store(exp_avg_sq + i, rest...);
    (p - step_size * mean / (sqrt(square) * correction + eps)).store(parameter + i, rest...);
  });
}

}  // namespace

void add_adam_loops(VectorLoops& loops) {
  loops.floats.adam = adam<float>;
  loops.doubles.adam = adam<double>;
}

}  // namespace retape::cpu_backend::RETAPE_ISA
