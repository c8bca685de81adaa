// libFuzzer's entry to the parser that RETAPE_FUZZ_PARSER names.

#include <algorithm>
#include <cstdlib>

#include "io/parsers.h"

namespace retape {

// Elements come from malloc here. The library's own blocks are rounded up and reused, which would
// hide overruns from the sanitizer.
detail::Ref<detail::Storage> detail::Storage::allocate(size_t bytes, Device device) {
  void* block = std::malloc(bytes);
  return borrow(block, bytes, device, /*read_only=*/false, std::free, block);
}

namespace {

const testing::Parser& chosen_parser() {
  const char* name = std::getenv("RETAPE_FUZZ_PARSER");
  const auto found = std::ranges::find(testing::parsers, name ? name : "", &testing::Parser::name);
  if (found != testing::parsers.end()) return *found;
  fmt::print(stderr, "RETAPE_FUZZ_PARSER must name a parser in tests/io/parsers.h\n");
  std::exit(2);
}

}  // namespace
}  // namespace retape

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const auto parse = retape::chosen_parser().parse;
  try {
    parse(std::string(data, data + size));
  } catch (const retape::IoError&) {  // NOLINT(bugprone-empty-catch): the right answer to most
  }
  return 0;
}
