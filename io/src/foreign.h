#pragma once

#include <string>
#include <string_view>

// The formats that people take for ones that retape reads or writes.

namespace retape::detail {

/// What a file is that `load` does not read, and what to do. `front` is its first 300 bytes.
std::string describe_foreign(std::string_view front);

/// Whether an ending, in lower case and with its dot, names a format that `save` does not write.
bool is_foreign_ending(std::string_view ending);

}  // namespace retape::detail
