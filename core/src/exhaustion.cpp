#include "retape/core/exhaustion.h"

#include <cstdio>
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

/// Messages are formatted on the stack, since there may be no other memory.
constexpr size_t message_bytes = 160;

}  // namespace

void throw_out_of_memory(const char* message) {
  try {
    throw OutOfMemory(message);
  } catch (const std::bad_alloc&) {
    throw WithFixedMessage();
  }
}

void fail_to_allocate(size_t bytes) {
  char message[message_bytes];
  std::snprintf(message, sizeof message, "cannot allocate %zu bytes on cpu", bytes);
  throw_out_of_memory(message);
}

void require_room(size_t bytes, const char* library) {
  if (platform::can_map(bytes)) return;
  free_cached_blocks();
  if (platform::can_map(bytes)) return;
  char message[message_bytes];
  std::snprintf(message, sizeof message, "cannot allocate the %zu MiB that %s may need on cpu",
                bytes >> 20, library);
  throw_out_of_memory(message);
}

}  // namespace retape::detail
