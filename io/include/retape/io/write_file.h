#pragma once

#include <string>
#include <string_view>

#include "retape/core/api.h"

namespace retape {

/// Makes `bytes` the content of a file, or throws IoError. As with `save`, the new file takes the
/// place of an old one in a single step, once it is whole and on the disk.
///
/// A pipe, a device or an open stream such as /dev/stdout cannot be replaced, so it is written to.
RETAPE_API void write_file(const std::string& path, std::string_view bytes);

}  // namespace retape
