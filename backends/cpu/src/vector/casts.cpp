#include "cast_loops.h"
#include "vector/parts.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

template <class To, class From>
void cast(To* out, const From* in, int64_t count) {
  // g++ vectorises loads of bytes, but not of bools.
  const auto* from =
      reinterpret_cast<const std::conditional_t<std::is_same_v<From, bool>, uint8_t, From>*>(in);
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) out[i] = static_cast<To>(from[i]);
}

template <class... To, class... From>
constexpr VectorCasts filled(const CastTable<VectorCast<To, From>...>& /*for_its_types*/) {
  return {{{cast<To, From>}...}};
}

constexpr VectorCasts casts = filled(VectorCasts());

}  // namespace

void add_cast_loops(VectorLoops& loops) { loops.casts = &casts; }

}  // namespace retape::cpu_backend::RETAPE_ISA
