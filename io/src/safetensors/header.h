#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "retape/io/detail/source.h"
#include "retape/io/state_dict.h"

// The JSON at the front of a safetensors file.

namespace retape::detail::safetensors {

inline constexpr std::string_view metadata_key = "__metadata__";

struct Entry {
  std::string name;
  std::string dtype;
  Shape shape;
  int64_t begin = 0;  ///< in bytes from the end of the header
  int64_t end = 0;
};

/// In the order of the text, with whatever names it repeats.
struct Header {
  std::vector<Entry> entries;
  std::vector<StateDict::Note> notes;
};

/// Checks the form alone. `source` gives the errors their name.
Header parse_header(const std::string& json, const Source& source);
std::string print_header(const Header& header);

}  // namespace retape::detail::safetensors
