// Conversion between float32 and the 16-bit floats, which every op on those does on its way in and
// out.

#include "loops/simd/vec.h"
#include "loops/tables.h"

namespace retape::cpu_backend::RETAPE_ISA {

void add_half_loops(VectorLoops& loops) {
  loops.from_bfloats = [](float* out, const uint16_t* in, int64_t count) {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) out[i] = __builtin_bit_cast(float, uint32_t{in[i]} << 16U);
  };
  loops.to_bfloats = [](uint16_t* out, const float* in, int64_t count) {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) {
      const auto word = __builtin_bit_cast(uint32_t, in[i]);
      const uint32_t rounded = word + 0x7fffU + ((word >> 16U) & 1U);
      out[i] = ((word & 0x7fffffffU) > 0x7f800000U ? 0x7fc00000U : rounded) >> 16U;
    }
  };
#if defined(__F16C__)
  loops.from_halves = [](float* out, const uint16_t* in, int64_t count) {
    int64_t i = 0;
    for (; i + 8 <= count; i += 8) {
      const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i*>(in + i));
      _mm256_storeu_ps(out + i, _mm256_cvtph_ps(halves));
    }
    for (; i < count; ++i) out[i] = _cvtsh_ss(in[i]);
  };
  loops.to_halves = [](uint16_t* out, const float* in, int64_t count) {
    int64_t i = 0;
    for (; i + 8 <= count; i += 8) {
      const __m128i halves = _mm256_cvtps_ph(_mm256_loadu_ps(in + i), _MM_FROUND_TO_NEAREST_INT);
      _mm_storeu_si128(reinterpret_cast<__m128i*>(out + i), halves);
    }
    for (; i < count; ++i) out[i] = _cvtss_sh(in[i], _MM_FROUND_TO_NEAREST_INT);
  };
#endif
}

}  // namespace retape::cpu_backend::RETAPE_ISA
