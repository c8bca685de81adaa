#include "retape/kernels/random.h"

#include <cstring>

#include "install.h"
#include "isa.h"
#include "retape/core/threads.h"
#include "walk.h"

namespace retape::cpu_backend {
namespace {

constexpr int64_t block_bytes = 16;
constexpr int64_t batch_bytes = 4096;

/// Fills `result` a batch at a time: `convert(bits, count)` turns random bits into its elements.
template <class Convert>
void generate(const Tensor& result, Generator& generator, const Convert& convert) {
  const GeneratorState start = generator.reserve(kernels::philox_blocks(result));
  const int64_t bytes = result.numel() * result.element_size();
  auto* out = static_cast<std::byte*>(result.data_ptr());
  parallel_for((bytes + batch_bytes - 1) / batch_bytes, 4, [&](int64_t begin, int64_t end) {
    alignas(max_vector_bytes) uint32_t words[batch_bytes / sizeof(uint32_t)];
    for (int64_t at = begin * batch_bytes; at < end * batch_bytes; at += batch_bytes) {
      const int64_t length = std::min(batch_bytes, bytes - at);
      const int64_t vectors = (length + max_vector_bytes - 1) / max_vector_bytes;
      vector_loops().philox(words, start.seed, start.offset + at / block_bytes,
                            vectors * max_vector_bytes / block_bytes);
      convert(words, length / result.element_size());
      std::memcpy(out + at, words, length);
    }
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

}  // namespace

void install_random() {
  kernels::uniform.set(DeviceType::cpu, uniform);
  kernels::normal.set(DeviceType::cpu, normal);
  kernels::random_integers.set(DeviceType::cpu, random_integers);
}

}  // namespace retape::cpu_backend
