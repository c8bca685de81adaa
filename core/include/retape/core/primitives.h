#pragma once

#include <cstddef>

#include "retape/core/api.h"

namespace retape {
namespace cpu {

/// How many entries every thread's caches of oneDNN primitives hold, together with oneDNN's own.
/// Each stands for code that was generated for one shape. empty_cache frees them.
RETAPE_API size_t primitives_cached();

}  // namespace cpu

namespace detail {

/// How the CPU plugin answers primitives_cached.
RETAPE_API void count_primitives_with(size_t (*count)());

}  // namespace detail
}  // namespace retape
