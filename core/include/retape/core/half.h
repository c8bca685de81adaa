#pragma once

#include <bit>
#include <cstdint>

namespace retape {

/// IEEE binary16, as storage only: arithmetic happens in float. Rounds to nearest, ties to even.
struct Half {
  uint16_t bits;

  Half() = default;

  explicit Half(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    const uint32_t magnitude = word & 0x7fffffffU;
    // Adding 0.5 leaves a subnormal's rounded digits at the bottom of the float's mantissa.
    const uint32_t subnormal =
        std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f000000U;
    const uint32_t normal = (magnitude - exponent_gap + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
    const uint32_t finite = magnitude < 0x38800000U ? subnormal : normal;
    const uint32_t beyond = magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U;
    bits = static_cast<uint16_t>((magnitude < 0x47800000U ? finite : beyond) |
                                 ((word >> 16) & 0x8000U));
  }

  operator float() const {
    const uint32_t magnitude = bits & 0x7fffU;
    const auto subnormal =
        std::bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F);
    const uint32_t rebased = (magnitude << 13) + (magnitude >= 0x7c00U ? 2 : 1) * exponent_gap;
    return std::bit_cast<float>((magnitude < 0x400U ? subnormal : rebased) |
                                ((bits & 0x8000U) << 16));
  }

 private:
  static constexpr uint32_t exponent_gap = (127U - 15U) << 23;
};

/// The upper half of a float, as storage only. Rounds to nearest, ties to even.
struct BFloat16 {
  uint16_t bits;

  BFloat16() = default;

  explicit BFloat16(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    const uint32_t rounded = (word + 0x7fffU + ((word >> 16) & 1U)) >> 16;
    bits = static_cast<uint16_t>((word & 0x7fffffffU) > 0x7f800000U ? 0x7fc0U : rounded);
  }

  operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

}  // namespace retape
