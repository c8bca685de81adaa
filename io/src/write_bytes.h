#pragma once

#include <string>
#include <string_view>

namespace retape::detail {

/// write_file on behalf of the function `op`, which opens every message.
void write_bytes(const char* op, const std::string& path, std::string_view bytes);

}  // namespace retape::detail
