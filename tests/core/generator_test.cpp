#include <array>

#include "retape/core/philox.h"
#include "support/check.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;

using Words = std::array<unsigned, 4>;

Words block(uint64_t seed, uint64_t position) {
  return std::to_array(kernels::philox(seed, position).words);
}

TEST_CASE("Philox4x32-10 gives the known answers") {
  // The first is Random123's published vector; the others come from PyTorch's engine.
  CHECK(block(0, 0) == Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
  CHECK(block(0x2a, 0x1) == Words{0xfcdb2127, 0x53ba6cfd, 0x838f5a6e, 0x744e06fb});
  CHECK(block(0x299f31d0a4093822, 0x85a308d3243f6a88) ==
        Words{0xe69c9c31, 0xb5a3d762, 0xe733bfc1, 0x341a787c});
}

TEST_CASE("a generator's state repeats what follows it") {
  Generator generator(7);
  const RandomOptions options{.generator = &generator};
  const Tensor first = rand({5}, options);
  const GeneratorState state = generator.get_state();
  const Tensor second = rand({5}, options);
  CHECK(values(first) != values(second));

  generator.set_state(state);
  CHECK(values(rand({5}, options)) == values(second));
  manual_seed(7);
  CHECK(values(rand({5})) == values(first));
}

TEST_CASE("reserved blocks follow one another") {
  Generator generator(3);
  CHECK(generator.reserve(10) == GeneratorState{3, 0});
  CHECK(generator.reserve(1) == GeneratorState{3, 10});
  generator.manual_seed(4);
  CHECK(generator.get_state() == GeneratorState{4, 0});
}

}  // namespace
}  // namespace retape
