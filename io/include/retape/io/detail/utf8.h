#pragma once

#include <string>
#include <string_view>

#include "retape/core/api.h"

namespace retape::detail {

/// The text with each byte that is not valid UTF-8 spelled out, as in \xff. Readers refuse a whole
/// file for one such byte.
RETAPE_API std::string as_utf8(std::string_view text);

}  // namespace retape::detail
