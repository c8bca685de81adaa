#include "retape/core/exhaustion.h"

#include <fmt/format.h>  // defines what clang cannot link from an fmt 9 that g++ built

#include <new>

#include "platform/platform.h"
#include "process.h"
#include "retape/core/error.h"

namespace retape::detail {
namespace {

/// An OutOfMemory that can be constructed without allocating, since its stored message is empty.
struct WithFixedMessage final : OutOfMemory {
  WithFixedMessage() : OutOfMemory("") {}
  const char* what() const noexcept override { return "cannot allocate memory on cpu"; }
};

template <class... Args>
[[noreturn]] void fail_with(fmt::format_string<const Args&...> format, const Args&... args) {
  char message[160] = "";
  fmt::format_to_n(&message[0], sizeof message - 1, format, args...);
  throw_out_of_memory(message);
}

}  // namespace

void throw_out_of_memory(const char* message) {
  try {
    throw OutOfMemory(message);
  } catch (const std::bad_alloc&) {
    throw WithFixedMessage();
  }
}

void fail_to_allocate(size_t bytes) { fail_with("cannot allocate {} bytes on cpu", bytes); }

void require_room(size_t bytes, const char* library) {
  if (platform::can_map(bytes)) return;
  free_cached_blocks();
  if (platform::can_map(bytes)) return;
  fail_with("cannot allocate the {} MiB that {} may need on cpu", bytes >> 20, library);
}

}  // namespace retape::detail
