#pragma once

#include "grid.h"
#include "retape/ctc/lattice.h"

namespace retape::gpu {

/// One block a sample, whose threads share the states of a time and meet after each.
template <int DType, int IsForward>
struct Ctc {
  using Arguments = ctc::Batch;

  struct Block {
    template <class Body>
    static void for_each(Int64 count, const Body& body) {
      for (Int64 i = threadIdx.x; i < count; i += blockDim.x) body(i);
      __syncthreads();
    }
    static double exp(double x) { return ::exp(x); }
    static double log1p(double x) { return ::log1p(x); }
    static double infinity() { return from_bits<float>(0x7f800000U); }
  };

  static void run(const Arguments& batch) {
    for (Int64 sample = blockIdx.x; sample < batch.samples; sample += gridDim.x) {
      const ctc::Lattice<Element<DType>, Block> lattice(batch, sample);
      if constexpr (IsForward != 0) {
        lattice.forward();
      } else {
        lattice.backward();
      }
    }
  }
};

}  // namespace retape::gpu
