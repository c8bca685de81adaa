#pragma once

#include "grid.h"
#include "packet.h"

namespace retape::gpu {

/// Each row of the grid copies one block of bytes, in the widest unit that it is aligned to.
template <int = 0>
struct Copies {
  using Arguments = CopiesArguments;

  template <class Unit>
  static void move(const Arguments::Copy& copy) {
    const auto* from = static_cast<const Unit*>(copy.from);
    auto* to = static_cast<Unit*>(copy.to);
    for_each_index(copy.bytes / Int64{sizeof(Unit)}, [&](Int64 i) { to[i] = from[i]; });
  }

  static void run(const Arguments& a) {
    const Arguments::Copy& copy = a.copies[blockIdx.y];
    const Uint64 bits =
        reinterpret_cast<Uint64>(copy.to) | reinterpret_cast<Uint64>(copy.from) | copy.bytes;
    if (bits % sizeof(Vector) == 0) return move<Vector>(copy);
    bits % sizeof(unsigned) == 0 ? move<unsigned>(copy) : move<unsigned char>(copy);
  }
};

}  // namespace retape::gpu
