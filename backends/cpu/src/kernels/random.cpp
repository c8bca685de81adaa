#include "retape/kernels/random.h"

#include <cstring>

#include "isa.h"
#include "kernels/walk.h"
#include "loops/portable/libm.h"
#include "retape/core/philox.h"
#include "retape/core/threads.h"
#include "retape/sampling/rejection.h"

namespace retape::cpu_backend {
namespace {

constexpr int64_t block_bytes = 16;
constexpr int64_t batch_bytes = 4096;

/// Draws `bytes` random bytes a batch at a time, and calls `use(words, first_byte, length)`.
template <class Use>
void for_each_batch(int64_t bytes, GeneratorState start, const Use& use) {
  parallel_for((bytes + batch_bytes - 1) / batch_bytes, 4, [&](int64_t begin, int64_t end) {
    alignas(max_vector_bytes) uint32_t words[batch_bytes / sizeof(uint32_t)];
    for (int64_t at = begin * batch_bytes; at < end * batch_bytes; at += batch_bytes) {
      const int64_t length = std::min(batch_bytes, bytes - at);
      const int64_t vectors = (length + max_vector_bytes - 1) / max_vector_bytes;
      vector_loops().philox(words, start.seed, start.offset + at / block_bytes,
                            vectors * max_vector_bytes / block_bytes);
      use(words, at, length);
    }
  });
}

/// Fills `result`: `convert(bits, count)` turns random bits into its elements.
template <class Convert>
void generate(const Tensor& result, Generator& generator, const Convert& convert) {
  auto* out = static_cast<std::byte*>(result.data_ptr());
  for_each_batch(result.numel() * result.element_size(),
                 generator.reserve(kernels::philox_blocks(result)),
                 [&](uint32_t* words, int64_t at, int64_t length) {
                   convert(words, length / result.element_size());
                   std::memcpy(out + at, words, length);
                 });
}

void uniform(const Tensor& result, Generator& generator) {
  switch_float(result.dtype(),
               [&]<class T>() { generate(result, generator, float_loops<T>().to_uniform); });
}

void normal(const Tensor& result, Generator& generator) {
  switch_float(result.dtype(),
               [&]<class T>() { generate(result, generator, float_loops<T>().to_normal); });
}

void random_integers(const Tensor& result, Generator& generator, int64_t low, uint64_t range) {
  generate(result, generator, [&](uint32_t* words, int64_t count) {
    for (; count > 0; --count, words += 2) {
      const uint64_t bits = words[0] | (uint64_t{words[1]} << 32);
      const uint64_t value = low + static_cast<uint64_t>((__uint128_t{bits} * range) >> 64);
      std::memcpy(words, &value, sizeof(value));
    }
  });
}

void bernoulli(const Tensor& values, Generator& generator) {
  auto* const first = values.data_ptr<float>();
  const GeneratorState start = generator.reserve(kernels::philox_blocks(values));
  for_each_batch(4 * values.numel(), start, [&](const uint32_t* words, int64_t at, int64_t length) {
    float* const out = first + at / 4;
    const int64_t count = length / 4;
    // Nearly always the first 24 bits settle a whole batch, in loops that the compiler vectorises.
    const auto lead = [&](int64_t i) {
      return static_cast<int32_t>(out[i] * 0x1p24F) - static_cast<int32_t>(words[i] >> 8);
    };
    int ties = 0;
#pragma omp simd reduction(+ : ties)
    for (int64_t i = 0; i < count; ++i) ties += lead(i) == 0 ? 1 : 0;
    if (ties == 0) {
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) out[i] = lead(i) > 0 ? 1.0F : 0.0F;
      return;
    }
    const uint64_t position = 4 * start.offset + at / 4;
    for (int64_t i = 0; i < count; ++i) {
      out[i] = kernels::is_success(out[i], words[i], start.seed, position + i) ? 1 : 0;
    }
  });
}

void random_mask(const Tensor& result, Generator& generator, double probability) {
  auto* out = result.data_ptr<uint8_t>();
  const uint32_t threshold = kernels::mask_threshold(probability);
  for_each_batch(4 * result.numel(), generator.reserve(kernels::mask_blocks(result)),
                 [&](const uint32_t* words, int64_t at, int64_t length) {
                   vector_loops().to_mask(out + at / 4, words, length / 4, threshold);
                 });
}

/// The Philox blocks of one element.
struct Attempts {
  kernels::PhiloxBlock operator()(unsigned attempt) const {
    return kernels::philox(sampling::seed_of_attempt(seed, attempt), position);
  }

  uint64_t seed;
  uint64_t position;
};

void draw_each(const Tensor& values, Generator& generator,
               double (*sampler)(double, const Attempts&)) {
  auto* const data = values.data_ptr<double>();
  const GeneratorState start = generator.reserve(values.numel());
  parallel_for(values.numel(), 2048, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      data[i] = sampler(data[i], {start.seed, start.offset + i});
  });
}

void poisson(const Tensor& rates, Generator& generator) {
  draw_each(rates, generator, sampling::poisson<Libm, Attempts>);
}

void standard_gamma(const Tensor& concentrations, Generator& generator) {
  draw_each(concentrations, generator, sampling::gamma<Libm, Attempts>);
}

}  // namespace

void install_random() {
  kernels::uniform.set(DeviceType::cpu, uniform);
  kernels::normal.set(DeviceType::cpu, normal);
  kernels::random_integers.set(DeviceType::cpu, random_integers);
  kernels::bernoulli.set(DeviceType::cpu, bernoulli);
  kernels::poisson.set(DeviceType::cpu, poisson);
  kernels::standard_gamma.set(DeviceType::cpu, standard_gamma);
  kernels::random_mask.set(DeviceType::cpu, random_mask);
}

}  // namespace retape::cpu_backend
