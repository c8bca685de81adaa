// The linker's --wrap sends the `new` of retape's own code here, that of its containers included,
// so that it throws OutOfMemory. The program's operator new still provides the memory.

#include <new>

#include "retape/core/exhaustion.h"

extern "C" void* __wrap__Znwm(size_t bytes) {
  void* block = ::operator new(bytes, std::nothrow);
  if (!block) retape::detail::fail_to_allocate(bytes);
  return block;
}

extern "C" void* __wrap__Znam(size_t bytes) {
  void* block = ::operator new[](bytes, std::nothrow);
  if (!block) retape::detail::fail_to_allocate(bytes);
  return block;
}
