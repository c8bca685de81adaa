#pragma once

#include <cstddef>
#include <cstdint>

namespace simulator {

/// What fresh memory holds: NaN in every floating-point type, and -1 in the integers.
inline constexpr int poison = 0xff;

/// Stands for a card's number in page-locked host memory, which every card can reach.
inline constexpr int pinned = -1;

struct Allocation {
  uintptr_t begin = 0;
  size_t bytes = 0;
  int card = pinned;

  bool holds(const void* address, size_t size) const {
    const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - begin;
    return offset < bytes && size <= bytes - offset;
  }
};

/// The live allocation around an address, or null.
const Allocation* find_allocation(const void* address);

/// Whether the address is a card's, allocated or not.
bool is_card_address(const void* address);

/// The allocation that holds all of the bytes. It aborts if work on `card` cannot reach them.
const Allocation& check_reach(int card, const void* address, size_t bytes, const char* who);

/// A card's pages are protected, except from when work first needs them to the end of that call.
void open_card(int card);
void close_cards();

}  // namespace simulator
