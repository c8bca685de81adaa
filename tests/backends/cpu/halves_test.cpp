#include <bit>
#include <cmath>
#include <vector>

#include "support/check.h"

namespace retape::testing {

TEST_CASE("vectors convert float16 as single elements do") {
  std::vector<Half> halves(1 << 16);
  std::vector<float> floats;
  std::vector<float> boundaries;
  for (size_t i = 0; i < halves.size(); ++i) {
    halves[i].bits = static_cast<uint16_t>(i);
    floats.push_back(halves[i]);
    // Rounding changes its answer halfway between neighbours.
    const float middle = i == 0 ? 65520 : (floats[i - 1] + floats[i]) / 2;
    for (const float toward : {0.0F, middle, 2 * middle}) {
      boundaries.push_back(std::nextafter(middle, toward));
    }
  }
  const std::vector<Half> rounded(boundaries.begin(), boundaries.end());
  // An odd length leaves a tail.
  const auto odd = [](const Tensor& x) { return x.slice(0, 3); };
  CHECK_SAME(odd(tensor(halves)).to(float32), odd(tensor(floats)));
  CHECK_SAME(tensor(boundaries).slice(0, 0, -3).to(float16), tensor(rounded).slice(0, 0, -3));
}

TEST_CASE("vectors convert bfloat16 as single elements do") {
  std::vector<BFloat16> narrow(1 << 16);
  std::vector<float> boundaries;
  for (uint32_t i = 0; i < narrow.size(); ++i) {
    narrow[i].bits = static_cast<uint16_t>(i);
    for (const uint32_t low : {0x7fffU, 0x8000U, 0x8001U}) {
      boundaries.push_back(std::bit_cast<float>(i << 16U | low));
    }
  }
  const std::vector<float> widened(narrow.begin(), narrow.end());
  const std::vector<BFloat16> rounded(boundaries.begin(), boundaries.end());
  const auto odd = [](const Tensor& x) { return x.slice(0, 3); };
  CHECK_SAME(odd(tensor(narrow)).to(float32), odd(tensor(widened)));
  CHECK_SAME(odd(tensor(boundaries)).to(bfloat16), odd(tensor(rounded)));
}

}  // namespace retape::testing
