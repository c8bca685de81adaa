#pragma once

#include "grid.h"

namespace retape::gpu {

// A launch of its own, since every block of the update must see the same count.
template <int = 0>
struct CountAdamStep {
  using Arguments = AdamArguments;

  static void run(const Arguments& a) {
    for_each_index(a.count, [&](Int64 i) { *a.shares[i].step += 1; });
  }
};

/// Updates many parameters in one launch. Each block takes a stretch of one of them.
template <int DType>
struct Adam {
  using Arguments = AdamArguments;
  using T = Element<DType>;

  static void run(const Arguments& a) {
    int chosen = 0;
    while (blockIdx.x >= a.shares[chosen].end_block) ++chosen;
    const Arguments::Share& share = a.shares[chosen];

    // One thread takes the powers, since double precision is slow on most cards.
    __shared__ T step_size;
    __shared__ T correction;
    if (threadIdx.x == 0) {
      step_size = static_cast<T>(*a.lr / (1 - ::pow(a.beta1, *share.step)));
      correction = static_cast<T>(1 / ::sqrt(1 - ::pow(a.beta2, *share.step)));
    }
    __syncthreads();

    T* __restrict__ parameter = static_cast<T*>(share.parameter);
    const T* __restrict__ grad = static_cast<const T*>(share.grad);
    T* __restrict__ exp_avg = static_cast<T*>(share.exp_avg);
    T* __restrict__ exp_avg_sq = static_cast<T*>(share.exp_avg_sq);
    const auto decay = static_cast<T>(a.weight_decay);
    const auto mean_rate = static_cast<T>(1 - a.beta1);
    const auto square_rate = static_cast<T>(1 - a.beta2);
    const auto beta2 = static_cast<T>(a.beta2);
    const auto eps = static_cast<T>(a.eps);
    const Int64 block = blockIdx.x - (chosen > 0 ? a.shares[chosen - 1].end_block : 0);
    const Int64 end = smaller((block + 1) * Arguments::block_elements, share.count);
    for (Int64 i = block * Arguments::block_elements + threadIdx.x; i < end; i += blockDim.x) {
      const T g = decay != 0 ? grad[i] + decay * parameter[i] : grad[i];
      const T mean = exp_avg[i] + mean_rate * (g - exp_avg[i]);
      const T square = beta2 * exp_avg_sq[i] + square_rate * g * g;
      exp_avg[i] = mean;
      exp_avg_sq[i] = square;
      parameter[i] -= step_size * mean / (::sqrt(square) * correction + eps);
    }
  }
};

}  // namespace retape::gpu
