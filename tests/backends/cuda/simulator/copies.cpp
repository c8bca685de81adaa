#include <cstring>
#include <vector>

#include "machine.h"
#include "memory.h"
#include "streams.h"

namespace simulator {
namespace {

constexpr int pageable = -2;

/// Where the bytes are: a card's number, `pinned` or `pageable`.
int place_of(const void* address, size_t bytes) {
  const Allocation* allocation = find_allocation(address);
  if (!allocation) {
    require(address && !is_card_address(address), cudaErrorInvalidValue);
    return pageable;
  }
  require(allocation->holds(address, bytes), cudaErrorInvalidValue);
  return allocation->card;
}

/// This is called when the queued work runs, since by then the memory may have been freed.
void open(int place, const void* address, size_t bytes) {
  if (place != pageable) check_reach(place, address, bytes, "a copy or fill");
  if (place >= 0) open_card(place);
}

void enqueue_copy(void* to, const void* from, size_t bytes, cudaStream_t stream) {
  const int target = place_of(to, bytes);
  const int source = place_of(from, bytes);
  require(target == current_card() || source == current_card() || (target < 0 && source < 0),
          cudaErrorInvalidValue);
  if (target == pageable || source == pageable) forbid_capture(stream);

  // CUDA takes pageable bytes before it returns, but does not promise to deliver any by then.
  std::vector<char> staged;
  if (source == pageable) {
    staged.assign(static_cast<const char*>(from), static_cast<const char*>(from) + bytes);
  } else if (Allocation{reinterpret_cast<uintptr_t>(to), bytes}.holds(from, 1) ||
             Allocation{reinterpret_cast<uintptr_t>(from), bytes}.holds(to, 1)) {
    die("a copy of %zu bytes from %p to %p overlaps itself", bytes, from, to);
  }
  enqueue(stream, [=, staged = std::move(staged)] {
    open(target, to, bytes);
    open(source, from, bytes);
    std::memcpy(to, source == pageable ? staged.data() : from, bytes);
  });
}

}  // namespace
}  // namespace simulator

using namespace simulator;

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return runtime_call([&] {
    if (bytes == 0) return;
    constexpr cudaMemcpyKind kinds[2][2] = {{cudaMemcpyHostToHost, cudaMemcpyHostToDevice},
                                            {cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice}};
    require(kind == cudaMemcpyDefault || kind == kinds[is_card_address(from)][is_card_address(to)],
            cudaErrorInvalidMemcpyDirection);
    enqueue_copy(to, from, bytes, stream);
  });
}

cudaError_t cudaMemcpyPeerAsync(void* to, int to_card, const void* from, int from_card,
                                size_t bytes, cudaStream_t stream) {
  return runtime_call([&] {
    if (bytes == 0) return;
    require(place_of(to, bytes) == to_card && place_of(from, bytes) == from_card,
            cudaErrorInvalidValue);
    forbid_capture(stream);
    enqueue_copy(to, from, bytes, stream);
  });
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return runtime_call([&] {
    if (bytes == 0) return;
    const int place = place_of(to, bytes);
    require(place == current_card() || place == pinned, cudaErrorInvalidValue);
    enqueue(stream, [=] {
      open(place, to, bytes);
      std::memset(to, value, bytes);
    });
  });
}
