#pragma once

#include "grid.h"

namespace retape::gpu {

struct DoublePower {
  double operator()(double x, double y) const { return ::pow(x, y); }
};

/// Null unless the method is NAdam.
inline double* momentum_product_of(const UpdateArguments::Share& share, const update::Rule& rule) {
  if (rule.method != update::Method::nadam) return nullptr;
  return static_cast<double*>(share.buffers[update::momentum_product_buffer]);
}

// Increments the step counts. It is a separate launch, because every block of the update must see
// the same count.
template <int = 0>
struct CountStep {
  using Arguments = UpdateArguments;

  static void run(const Arguments& a) {
    for_each_index(a.count, [&](Int64 i) {
      const double step = *a.shares[i].step += 1;
      if (double* product = momentum_product_of(a.shares[i], a.rule)) {
        *product *= update::warming_momentum(a.rule, *a.momentum, step, DoublePower());
      }
    });
  }
};

/// Updates many parameters in one launch. Each block takes a stretch of one of them.
template <int DType, int Method>
struct Update {
  using Arguments = UpdateArguments;
  using T = Element<DType>;

  struct At {
    static constexpr T epsilon = sizeof(T) == 4 ? 0x1p-23 : 0x1p-52;

    T load(int buffer) const { return static_cast<const T*>(buffers[buffer])[index]; }
    void store(int buffer, T value) const { static_cast<T*>(buffers[buffer])[index] = value; }
    static T sqrt(T x) { return ::sqrt(x); }
    static T maximum(T a, T b) { return a > b || a != a ? a : b; }  // NOLINT: a test for NaN
    static T choose(bool condition, T a, T b) { return condition ? a : b; }

    void* const* buffers;
    Int64 index;
  };

  static void run(const Arguments& a) {
    int chosen = 0;
    while (blockIdx.x >= a.shares[chosen].end_block) ++chosen;
    const Arguments::Share& share = a.shares[chosen];

    // One thread takes the powers, since double precision is slow on most cards.
    __shared__ update::Factors<T> shared_factors;
    if (threadIdx.x == 0) {
      const double step = share.step ? *share.step : share.is_first ? 1 : 2;
      const double* product = momentum_product_of(share, a.rule);
      const update::Moment now = {*a.lr, a.momentum ? *a.momentum : 0, step,
                                  product ? *product : 1};
      shared_factors = update::factors_at(a.rule, now, DoublePower()).template as<T>();
    }
    __syncthreads();

    const update::Factors<T> factors = shared_factors;
    T* parameter = static_cast<T*>(share.parameter);
    const T* grad = static_cast<const T*>(share.grad);
    const Int64 block = blockIdx.x - (chosen > 0 ? a.shares[chosen - 1].end_block : 0);
    const Int64 end = smaller((block + 1) * Arguments::block_elements, share.count);
    for (Int64 i = block * Arguments::block_elements + threadIdx.x; i < end; i += blockDim.x) {
      parameter[i] = update::updated<static_cast<update::Method>(Method)>(
          parameter[i], grad[i], a.rule, factors, At{share.buffers, i});
    }
  }
};

}  // namespace retape::gpu
