#include "memory.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <string_view>

#include "machine.h"
#include "streams.h"

namespace simulator {
namespace {

constexpr size_t alignment = 256;  // all that cudaMalloc promises

// Changing the protection costs by the page, so a card's memory is one run of huge pages.
constexpr size_t huge_page = size_t{2} << 20;

constexpr uintptr_t round_up(uintptr_t value, size_t step) {
  return (value + step - 1) / step * step;
}

void* pointer(uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

struct Arena {
  Allocation range;
  size_t allocated = 0;
  bool is_open = false;
};

Arena arenas[card_count];
struct sigaction previous_fault_action;

std::map<uintptr_t, Allocation>& allocations() {
  static auto* const all = new std::map<uintptr_t, Allocation>;
  return *all;
}

size_t capacity() {
  static const size_t bytes = [] {
    const char* setting = std::getenv("RETAPE_SIMULATOR_MIB");
    const long mebibytes = setting ? std::strtol(setting, nullptr, 10) : 2048;
    if (mebibytes <= 0 || mebibytes > 1 << 20) die("RETAPE_SIMULATOR_MIB is 1 to 1048576");
    return static_cast<size_t>(mebibytes) << 20;
  }();
  return bytes;
}

// The instruction runs again afterwards, and faults into whatever handled faults before.
void explain_fault(int /*signal*/, siginfo_t* fault, void* /*context*/) {
  constexpr std::string_view message = "CUDA simulator: the host touched a card's memory\n";
  if (is_card_address(fault->si_addr)) {
    [[maybe_unused]] const auto written = write(STDERR_FILENO, message.data(), message.size());
  }
  sigaction(SIGSEGV, &previous_fault_action, nullptr);
}

void reserve_arenas() {
  // There are spare addresses, so that gaps between allocations do not use up the capacity.
  const size_t bytes = round_up(4 * capacity(), huge_page);
  for (int card = 0; card < card_count; ++card) {
    void* pages = mmap(nullptr, bytes + huge_page, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) die("cannot reserve %zu bytes of addresses", bytes);
    arenas[card].range = {round_up(reinterpret_cast<uintptr_t>(pages), huge_page), bytes, card};
    madvise(pointer(arenas[card].range.begin), bytes, MADV_HUGEPAGE);
  }
}

// The handler is installed repeatedly, because test frameworks install their own for each case.
void watch_for_faults() {
  struct sigaction action = {};
  action.sa_sigaction = explain_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  struct sigaction replaced = {};
  sigaction(SIGSEGV, &action, &replaced);
  if (replaced.sa_sigaction != explain_fault) previous_fault_action = replaced;
}

void set_open(Arena& arena, bool open) {
  if (arena.is_open == open || arena.range.bytes == 0) return;
  const int protection = open ? PROT_READ | PROT_WRITE : PROT_NONE;
  if (mprotect(pointer(arena.range.begin), arena.range.bytes, protection) != 0) {
    die("cannot change the protection of card %d", arena.range.card);
  }
  arena.is_open = open;
  if (!open) watch_for_faults();
}

/// The lowest place that leaves a gap to both neighbours, for an overrun to fall into.
uintptr_t find_room(const Allocation& range, size_t bytes) {
  uintptr_t place = range.begin + alignment;
  for (auto next = allocations().lower_bound(range.begin);
       next != allocations().end() && next->first < place + bytes + alignment; ++next) {
    place = round_up(next->first + next->second.bytes, alignment) + alignment;
  }
  require(range.holds(pointer(place), bytes + alignment), cudaErrorMemoryAllocation);
  return place;
}

void* add_allocation(const Allocation& allocation) {
  allocations()[allocation.begin] = allocation;
  return std::memset(pointer(allocation.begin), poison, allocation.bytes);
}

Allocation allocation_starting_at(const void* address) {
  const auto found = allocations().find(reinterpret_cast<uintptr_t>(address));
  require(found != allocations().end(), cudaErrorInvalidValue);
  return found->second;
}

}  // namespace

const Allocation* find_allocation(const void* address) {
  auto next = allocations().upper_bound(reinterpret_cast<uintptr_t>(address));
  if (next == allocations().begin()) return nullptr;
  const Allocation& allocation = (--next)->second;
  return allocation.holds(address, 1) ? &allocation : nullptr;
}

bool is_card_address(const void* address) {
  return std::ranges::any_of(arenas,
                             [&](const Arena& arena) { return arena.range.holds(address, 1); });
}

const Allocation& check_reach(int card, const void* address, size_t bytes, const char* who) {
  const Allocation* allocation = find_allocation(address);
  if (!allocation && !is_card_address(address)) {
    die("%s touched %p, which is neither a card's memory nor pinned", who, address);
  }
  if (!allocation || !allocation->holds(address, bytes)) {
    die("%s touched %zu bytes at %p, outside any allocation", who, bytes, address);
  }
  if (allocation->card != card && allocation->card != pinned) {
    die("%s, on card %d, touched the memory of card %d", who, card, allocation->card);
  }
  return *allocation;
}

void open_card(int card) { set_open(arenas[card], true); }

void close_cards() {
  for (Arena& arena : arenas) set_open(arena, false);
}

}  // namespace simulator

using namespace simulator;

cudaError_t cudaMalloc(void** block, size_t bytes) {
  return runtime_call([&] {
    *block = nullptr;
    if (bytes == 0) return;
    Arena& arena = arenas[current_card()];
    require(bytes <= capacity() - arena.allocated, cudaErrorMemoryAllocation);
    if (arena.range.bytes == 0) reserve_arenas();
    open_card(current_card());
    *block = add_allocation({find_room(arena.range, bytes), bytes, current_card()});
    arena.allocated += bytes;
  });
}

cudaError_t cudaFree(void* block) {
  return runtime_call([&] {
    if (!block) return;
    const auto [begin, bytes, card] = allocation_starting_at(block);
    require(card != pinned, cudaErrorInvalidValue);
    finish_card(card);
    allocations().erase(begin);
    arenas[card].allocated -= bytes;
    const uintptr_t first = round_up(begin, huge_page);
    const uintptr_t last = (begin + bytes) / huge_page * huge_page;
    if (first < last) madvise(pointer(first), last - first, MADV_DONTNEED);
  });
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return runtime_call([&] {
    *total = capacity();
    *free = capacity() - arenas[current_card()].allocated;
  });
}

cudaError_t cudaHostAlloc(void** block, size_t bytes, unsigned /*flags*/) {
  return runtime_call([&] {
    *block = nullptr;
    if (bytes == 0) return;
    require(bytes <= capacity(), cudaErrorMemoryAllocation);
    void* memory = std::aligned_alloc(alignment, round_up(bytes, alignment) + alignment);
    require(memory != nullptr, cudaErrorMemoryAllocation);
    *block = add_allocation({reinterpret_cast<uintptr_t>(memory), bytes, pinned});
  });
}

cudaError_t cudaFreeHost(void* block) {
  return runtime_call([&] {
    if (!block) return;
    const Allocation allocation = allocation_starting_at(block);
    require(allocation.card == pinned, cudaErrorInvalidValue);
    for (int card = 0; card < card_count; ++card) finish_card(card);
    allocations().erase(allocation.begin);
    std::free(block);
  });
}
