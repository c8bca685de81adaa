#include "retape/kernels/grid_sample.h"

#include <algorithm>

#include "isa.h"
#include "kernels/walk.h"
#include "retape/core/threads.h"

namespace retape::cpu_backend {
namespace {

/// So many points have their stencils found at a time, and then go through one plane after another.
constexpr int64_t points_in_block = 64;

/// Some channels of one sample, at one block of points.
struct SampledBlock {
  int64_t sample;
  int64_t first_point;
  int64_t first_channel;
  int64_t end_channel;
};

template <class T, int Dims, sampling::Mode M>
void sample_block(const sampling::Operands& o, sampling::Pass pass, const SampledBlock& block) {
  using Stencil = sampling::Stencil<T, Dims, M>;
  constexpr bool has_slopes = M != sampling::Mode::nearest;
  const int64_t count = std::min<int64_t>(points_in_block, o.points - block.first_point);
  const int64_t first = block.sample * o.points + block.first_point;
  const bool differentiates = has_slopes && pass == sampling::Pass::differentiate;
  Stencil stencils[points_in_block];
  T sums[points_in_block * Stencil::count];
  for (int64_t i = 0; i < count; ++i) stencils[i].place(o, first + i);
  if (differentiates) std::fill_n(sums, count * Stencil::count, 0);

  for (int64_t c = block.first_channel; c < block.end_channel; ++c) {
    T* plane = static_cast<T*>(o.image) + block.sample * o.batch_stride + c * o.channel_stride;
    T* values =
        static_cast<T*>(o.values) + (block.sample * o.channels + c) * o.points + block.first_point;
    if (differentiates) {
      for (int64_t i = 0; i < count; ++i) {
#pragma GCC unroll 4
        for (int k = 0; k < Stencil::count; ++k) {
          sums[i * Stencil::count + k] += values[i] * stencils[i].element(plane, k);
        }
      }
    } else if (pass == sampling::Pass::spread) {
      for (int64_t i = 0; i < count; ++i) {
        const T grad = values[i];
#pragma GCC unroll 4
        for (int k = 0; k < Stencil::count; ++k) {
          const sampling::Position offset = stencils[i].offsets[k];
          if (offset >= 0) plane[offset] += grad * stencils[i].weights[k];
        }
      }
    } else {
      for (int64_t i = 0; i < count; ++i) values[i] = stencils[i].read(plane);
    }
  }
  for (int64_t i = 0; differentiates && i < count; ++i) {
    Stencil::differentiate(o, first + i, sums + i * Stencil::count);
  }
}

template <class T>
auto block_sampler(bool is_volume, sampling::Mode mode) {
  using enum sampling::Mode;
  if (is_volume) return mode == nearest ? sample_block<T, 3, nearest> : sample_block<T, 3, linear>;
  if (mode == cubic) return sample_block<T, 2, cubic>;
  return mode == nearest ? sample_block<T, 2, nearest> : sample_block<T, 2, linear>;
}

void run_sampling(sampling::Pass pass, const Tensor& image, const sampling::Operands& o) {
  const auto sample = image.dtype() == float32
                          ? block_sampler<float>(image.dim() == 5, o.how.mode)
                          : block_sampler<double>(image.dim() == 5, o.how.mode);
  const int64_t blocks = (o.points + points_in_block - 1) / points_in_block;
  constexpr int64_t cost = 8;
  if (pass != sampling::Pass::spread) {
    const int64_t grain = grain_for(cost * points_in_block * o.channels);
    return parallel_for(o.batch * blocks, grain, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        sample(o, pass, {i / blocks, i % blocks * points_in_block, 0, o.channels});
      }
    });
  }
  // A thread owns whole planes, so each element is summed in the order of the points.
  parallel_for(o.batch * o.channels, grain_for(cost * o.points), [&](int64_t begin, int64_t end) {
    for (int64_t n = begin / o.channels; n * o.channels < end; ++n) {
      for (int64_t i = 0; i < blocks; ++i) {
        sample(o, pass,
               {n, i * points_in_block, std::max<int64_t>(begin - n * o.channels, 0),
                std::min<int64_t>(end - n * o.channels, o.channels)});
      }
    }
  });
}

void grid_sample(const Tensor& result, const Tensor& input, const Tensor& grid,
                 const sampling::Settings& how) {
  run_sampling(sampling::Pass::read, input,
               kernels::sampling_operands(input, result, grid, {}, how));
}

void grid_sample_backward(const Tensor& input_grad, const Tensor& grid_grad, const Tensor& grad,
                          const Tensor& input, const Tensor& grid, const sampling::Settings& how) {
  if (input_grad.defined()) {
    run_sampling(sampling::Pass::spread, input_grad,
                 kernels::sampling_operands(input_grad, grad, grid, {}, how));
  }
  if (grid_grad.defined()) {
    run_sampling(sampling::Pass::differentiate, input,
                 kernels::sampling_operands(input, grad, grid, grid_grad, how));
  }
}

}  // namespace

void install_grid_sample() {
  kernels::grid_sample.set(DeviceType::cpu, grid_sample);
  kernels::grid_sample_backward.set(DeviceType::cpu, grid_sample_backward);
}

}  // namespace retape::cpu_backend
