#include "loops/simd/math.h"
#include "loops/simd/vec.h"
#include "loops/tables.h"
#include "retape/core/philox.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

void philox(uint32_t* words, uint64_t seed, uint64_t first_block, int64_t blocks) {
#pragma omp simd
  for (int64_t i = 0; i < blocks; ++i) {
    const kernels::PhiloxBlock block = kernels::philox(seed, first_block + i);
    words[4 * i] = block.words[0];
    words[4 * i + 1] = block.words[1];
    words[4 * i + 2] = block.words[2];
    words[4 * i + 3] = block.words[3];
  }
}

void to_mask(uint8_t* mask, const uint32_t* words, int64_t count, uint32_t threshold) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) mask[i] = words[i] >> 8 < threshold ? 1 : 0;
}

template <class T>
Vec<T> uniform_from(const T* bits) {
  using V = Vec<T>;
  constexpr int digits = sizeof(T) == 4 ? 24 : 53;
  constexpr auto limit = typename V::Integer{1} << digits;
  const auto top = (V::load(bits).bits() >> (8 * sizeof(T) - digits)) & (limit - 1);
  return V(__builtin_convertvector(top, typename V::Raw)) * (1.0 / limit);
}

template <class T>
void to_uniform(void* bits, int64_t count) {
  T* values = static_cast<T*>(bits);
  for (int64_t i = 0; i < count; i += Vec<T>::lanes) uniform_from(values + i).store(values + i);
}

constexpr int first_of_pair(int lane) { return lane & ~1; }
constexpr int second_of_pair(int lane) { return lane | 1; }

template <class T>
void to_normal(void* bits, int64_t count) {
  using V = Vec<T>;
  T* values = static_cast<T*>(bits);
  // A sine is the cosine of a quarter turn less.
  const V lag = where(typename V::Mask{(V::lane_numbers() & 1) != 0}, V(0.25), V(0));
  for (int64_t i = 0; i < count; i += V::lanes) {
    const V uniform = uniform_from(values + i);
    const V radius = sqrt(-2 * log(1 - uniform.template shuffled<first_of_pair>()));
    const V turns = uniform.template shuffled<second_of_pair>() - lag;
    (radius * cos(6.283185307179586 * turns)).store(values + i);
  }
}

}  // namespace

void add_random_loops(VectorLoops& loops) {
  loops.philox = philox;
  loops.to_mask = to_mask;
  loops.floats.to_uniform = to_uniform<float>;
  loops.doubles.to_uniform = to_uniform<double>;
  loops.floats.to_normal = to_normal<float>;
  loops.doubles.to_normal = to_normal<double>;
}

}  // namespace retape::cpu_backend::RETAPE_ISA
