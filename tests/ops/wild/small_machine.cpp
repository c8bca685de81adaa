// Refuses every large allocation, as a machine with little memory would. A call that asks for
// gigabytes then ends at once, and has to cope with the refusal.

#include <malloc.h>

#include <cerrno>
#include <cstdlib>
#include <new>

namespace {

constexpr size_t largest_block = size_t{32} << 20;

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
extern "C" int posix_memalign(void** block, size_t alignment, size_t bytes) noexcept {
  *block = bytes <= largest_block ? memalign(alignment, bytes) : nullptr;
  return *block ? 0 : ENOMEM;
}

void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return bytes <= largest_block ? std::malloc(bytes) : nullptr;
}

void* operator new(size_t bytes) {
  if (void* block = operator new(bytes, std::nothrow)) return block;
  throw std::bad_alloc();
}

void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }
