#pragma once

#include <cstddef>

#include "retape/core/api.h"

namespace retape {
namespace cpu {

/// How many products and convolutions the threads' caches hold oneDNN primitives for, summed over
/// all threads. Each entry stands for one shape, and empty_cache frees them. oneDNN's own cache,
/// which empty_cache empties too, is not counted, because oneDNN does not tell its size.
RETAPE_API size_t primitives_cached();

}  // namespace cpu

namespace detail {

/// How the CPU plugin answers primitives_cached.
RETAPE_API void count_primitives_with(size_t (*count)());

}  // namespace detail
}  // namespace retape
