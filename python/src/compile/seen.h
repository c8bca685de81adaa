#pragma once

#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace retape::python {

/// Numbers addresses in the order in which they are met. Every call of a compiled function fills
/// one, so it allocates nothing for an entry.
class Seen {
 public:
  /// The number that the address had already, or else zero.
  uint64_t add(const void* address) {
    if (2 * count_ >= slots_.size()) grow();
    Slot& slot = slot_for(address);
    if (slot.address) return slot.number;
    slot = {address, ++count_};
    return 0;
  }

  /// Empties it, with room for this many. It must come before the first `add`.
  void reset(size_t room) {
    slots_.assign(std::bit_ceil((2 * room) + 2), {});
    count_ = 0;
  }

  size_t count() const { return count_; }

 private:
  struct Slot {
    const void* address;
    uint64_t number;
  };

  Slot& slot_for(const void* address) {
    uint64_t place = (reinterpret_cast<uintptr_t>(address) * 0x9E3779B97F4A7C15U) >> 32U;
    for (;; ++place) {
      Slot& slot = slots_[place & (slots_.size() - 1)];
      if (!slot.address || slot.address == address) return slot;
    }
  }

  [[gnu::noinline]] void grow() {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(4 * slots_.size()))) {
      if (slot.address) slot_for(slot.address) = slot;
    }
  }

  std::vector<Slot> slots_;
  uint64_t count_ = 0;
};

}  // namespace retape::python
