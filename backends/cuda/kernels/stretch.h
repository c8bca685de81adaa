#pragma once

#include "grid.h"
#include "packet.h"

namespace retape::gpu {

/// Where a thread's packet lies in each of a walk's first `Operands`, whose strides count elements.
/// It may run over the end of the inner dim, and then goes on elsewhere. That dim must be at least
/// a packet long unless it is the only one.
template <class Walk, int Operands, int Lanes>
struct Stretch {
  /// The step of the walk at which this thread's packet starts. It may lie beyond the end.
  static int first() { return static_cast<int>((blockIdx.x * blockDim.x + threadIdx.x) * Lanes); }

  explicit Stretch(const Walk& whole)
      : walk(whole),
        start(walk, first()),
        count(lanes_in<Lanes>(walk.count - first())),
        in_row(lanes_in<Lanes>(walk.sizes[0].value - start.inner)) {
    if (in_row >= count) return;
    const Offsets<Operands, int> next(walk, first() + in_row);
    for (int k = 0; k < Operands; ++k) jumps[k] = next[k] - start[k] - in_row * walk.strides[0][k];
  }

  template <int K, class T>
  T* cell(int lane) const {
    const int step = lane * walk.strides[0][K] + (lane < in_row ? 0 : jumps[K]);
    return reinterpret_cast<T*>(walk.data[K]) + (start[K] + step);
  }

  template <int K, class T>
  Packet<T, Lanes> load() const {
    using Loaded = Packet<T, Lanes>;
    const T* from = cell<K, T>(0);
    if (jumps[K] == 0) {
      const int stride = walk.strides[0][K];
      if (stride == 1 && Loaded::moves_whole(from, count)) return Loaded::load_whole(from);
      if (stride == 0) return Loaded::filled(*from);
    }
    return Loaded::of([&](int lane) { return lane < count ? *cell<K, T>(lane) : T{}; });
  }

  /// Unless a packet is one element, the operand must have no gaps in the inner dim.
  template <int K, class T>
  void store(const Packet<T, Lanes>& packet) const {
    T* to = cell<K, T>(0);
    if (jumps[K] == 0 && packet.moves_whole(to, count)) return packet.store_whole(to);
#pragma unroll
    for (int lane = 0; lane < Lanes; ++lane) {
      if (lane < count) *cell<K, T>(lane) = packet[lane];
    }
  }

  const Walk& walk;
  Offsets<Operands, int> start;
  int count;
  int in_row;
  int jumps[Operands] = {};
};

}  // namespace retape::gpu
