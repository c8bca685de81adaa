#pragma once

#include <cstring>

#include "passes/arena.h"

#if defined(__SANITIZE_ADDRESS__)
#define RETAPE_POISONS_ARENAS
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define RETAPE_POISONS_ARENAS
#endif
#endif

#ifdef RETAPE_POISONS_ARENAS
#include <sanitizer/asan_interface.h>
#endif

// AddressSanitizer would take an arena for one block. In a build that has it, each buffer gets a
// gap after it, starts as NaNs, and can be touched only from its first step to its last.

namespace retape::compiler {

#ifdef RETAPE_POISONS_ARENAS

inline constexpr int64_t guard_bytes = 64;

class PoisonedArenas {
 public:
  PoisonedArenas(const Program& program, const ArenaPlan& plan, std::byte* const* bases)
      : program_(program), plan_(plan), bases_(bases) {
    for_each_arena(__asan_poison_memory_region);
  }
  PoisonedArenas(const PoisonedArenas&) = delete;
  PoisonedArenas& operator=(const PoisonedArenas&) = delete;
  ~PoisonedArenas() { for_each_arena(__asan_unpoison_memory_region); }

  void before(size_t step) const {
    for_each_block(step, &Usage::first, [](std::byte* start, size_t bytes) {
      __asan_unpoison_memory_region(start, bytes);
      std::memset(start, 0xff, bytes);
    });
  }
  void after(size_t step) const { for_each_block(step, &Usage::last, __asan_poison_memory_region); }

 private:
  void for_each_arena(const auto& change) const {
    for (size_t i = 0; i < plan_.arenas.size(); ++i) {
      if (plan_.arenas[i].device.is_cpu()) change(bases_[i], plan_.arenas[i].bytes);
    }
  }

  void for_each_block(size_t step, int Usage::* end, const auto& change) const {
    for (const Operand& operand : program_.steps[step].operands) {
      const Buffer& buffer = program_.buffer_of(operand);
      const ArenaPlan::Block& block = plan_.blocks[operand.buffer];
      if (buffer.is_temporary() && buffer.device.is_cpu() &&
          std::cmp_equal(block.usage.*end, step)) {
        change(bases_[block.arena] + block.offset, buffer.bytes);
      }
    }
  }

  const Program& program_;
  const ArenaPlan& plan_;
  std::byte* const* bases_;
};

#else

inline constexpr int64_t guard_bytes = 0;

struct PoisonedArenas {
  PoisonedArenas(const Program& /*program*/, const ArenaPlan& /*plan*/,
                 std::byte* const* /*bases*/) {}
  void before(size_t /*step*/) const {}
  void after(size_t /*step*/) const {}
};

#endif

}  // namespace retape::compiler
