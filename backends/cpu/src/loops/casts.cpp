#include "loops/casts.h"

#include "loops/simd/vec.h"
#include "loops/tables.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

template <class To, class From>
void cast(To* out, const From* in, int64_t count) {
  if constexpr (std::is_same_v<From, bool>) {
    // Any byte but zero is true. g++ vectorises this form of the test for every type of result.
    const auto* bytes = reinterpret_cast<const uint8_t*>(in);
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<To>((bytes[i] + 255) >> 8);
  } else {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<To>(in[i]);
  }
}

template <class... To, class... From>
constexpr VectorCasts filled(const CastTable<VectorCast<To, From>...>& /*for_its_types*/) {
  return {{{cast<To, From>}...}};
}

constexpr VectorCasts casts = filled(VectorCasts());

}  // namespace

void add_cast_loops(VectorLoops& loops) { loops.casts = &casts; }

}  // namespace retape::cpu_backend::RETAPE_ISA
