#pragma once

#include <cstdint>

// The contiguous casts that ops make internally: of masks, of counts, and to and from a wider
// accumulator. They are common enough to be built for each instruction set.

namespace retape::cpu_backend {

template <class To, class From>
struct VectorCast {
  void (*run)(To* out, const From* in, int64_t count);
};

template <class... Casts>
struct CastTable : Casts... {};

struct VectorCasts
    : CastTable<VectorCast<double, float>, VectorCast<float, double>, VectorCast<float, bool>,
                VectorCast<double, bool>, VectorCast<int64_t, bool>, VectorCast<int64_t, int32_t>> {
};

}  // namespace retape::cpu_backend
