#pragma once

// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). It includes nothing, so that a device
// compiler can take it as it is.

namespace retape::kernels {

struct PhiloxBlock {
  unsigned words[4];
};

// Always inlined, since loops built for different instruction sets must not share one copy.
[[gnu::always_inline]] constexpr PhiloxBlock philox(unsigned long long seed,
                                                    unsigned long long block) {
  auto key0 = static_cast<unsigned>(seed);
  auto key1 = static_cast<unsigned>(seed >> 32);
  auto a = static_cast<unsigned>(block);
  auto b = static_cast<unsigned>(block >> 32);
  unsigned c = 0;
  unsigned d = 0;
#pragma GCC unroll 10
  for (int round = 0; round < 10; ++round) {
    const unsigned long long low = 0xD2511F53ULL * a;
    const unsigned long long high = 0xCD9E8D57ULL * c;
    a = static_cast<unsigned>(high >> 32) ^ b ^ key0;
    b = static_cast<unsigned>(high);
    c = static_cast<unsigned>(low >> 32) ^ d ^ key1;
    d = static_cast<unsigned>(low);
    key0 += 0x9E3779B9U;
    key1 += 0xBB67AE85U;
  }
  return {{a, b, c, d}};
}

/// Whether a uniform number is below `probability`. Its first 24 bits are the top of `word`, which
/// is word number `position` of the stream. Once in 17 million draws those do not settle it, and 64
/// more come from the stream of the inverted seed.
[[gnu::always_inline]] constexpr bool is_success(float probability, unsigned word,
                                                 unsigned long long seed,
                                                 unsigned long long position) {
  const float rest = probability * 0x1p24F - static_cast<float>(word >> 8);
  if (rest * (1 - rest) <= 0) return rest > 0;
  const PhiloxBlock more = philox(~seed, position);
  return more.words[1] * 0x1p-32 + more.words[0] * 0x1p-64 < rest;
}

}  // namespace retape::kernels
