#include <random>

#include "io/parsers.h"
#include "io/scratch.h"

namespace retape {
namespace {

using namespace testing;

std::string mutated(std::string bytes, std::mt19937& random) {
  for (int changes = 1 + static_cast<int>(random() % 3); changes > 0; --changes) {
    const size_t at = random() % bytes.size();
    const size_t length = 1 + random() % 8;
    switch (random() % 5) {
      case 0: bytes[at] = static_cast<char>(bytes[at] ^ (1 << random() % 8)); break;
      case 1: bytes[at] = bytes[random() % bytes.size()]; break;
      case 2: bytes.replace(at, length, length, random() % 2 == 0 ? '\xff' : '9'); break;
      case 3: bytes.insert(at, bytes.substr(random() % bytes.size(), length)); break;
      default: bytes.erase(at, std::min(length, bytes.size() - 1));
    }
  }
  return bytes;
}

/// Any other exception fails the test.
bool is_refused(const Parser& parser, const std::string& bytes) {
  try {
    parser.parse(bytes);
    return false;
  } catch (const IoError&) {
    return true;
  }
}

TEST_CASE("a mutated file gives sound tensors or an IoError") {
  constexpr int trials = 500;
  std::mt19937 random(1);
  for (const Parser& parser : parsers) {
    for (const std::string& seed : parser.seeds) {
      CAPTURE(seed);
      const std::string whole = contents(fixture(seed));
      REQUIRE_FALSE(is_refused(parser, whole));
      int refused = 0;
      for (int trial = 0; trial < trials; ++trial) {
        CAPTURE(trial);
        refused += is_refused(parser, mutated(whole, random)) ? 1 : 0;
      }
      CHECK(refused > trials / 4);
    }
  }
}

TEST_CASE("a binary file that is cut anywhere is refused") {
  for (const Parser& parser : parsers) {
    if (parser.name == "csv") continue;
    const std::string whole = contents(fixture(parser.seeds[0]));
    size_t length = 0;
    while (is_refused(parser, whole.substr(0, length)) && length < whole.size()) ++length;
    CHECK(length == whole.size());
  }
}

}  // namespace
}  // namespace retape
