#pragma once

#include <cstddef>

#include "retape/core/api.h"

namespace retape::detail {

/// Throws OutOfMemory, even if no memory is left for its message.
[[noreturn]] RETAPE_API void throw_out_of_memory(const char* message);
[[noreturn]] RETAPE_API void fail_to_allocate(size_t bytes);

/// Throws OutOfMemory unless `bytes` could be mapped now. It goes before a call into a `library`
/// that would crash, hang or exit if it ran out itself.
RETAPE_API void require_room(size_t bytes, const char* library);

}  // namespace retape::detail
