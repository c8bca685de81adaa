#pragma once

#include "elements.h"
#include "entry.h"

// How threads find their work, and share results within a block.

namespace retape::gpu {

inline Int64 smaller(Int64 a, Int64 b) { return a < b ? a : b; }

/// Calls `body(i)` for each i below `count`, with neighbouring threads on neighbouring i.
template <class Body>
void for_each_index(Int64 count, const Body& body) {
  const Int64 threads = Int64{gridDim.x} * blockDim.x;
  for (Int64 i = Int64{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += threads) body(i);
}

/// The first `Used` operands' distances in bytes at one step of a walk.
template <int Used>
struct Offsets {
  template <int Operands>
  Offsets(const Walk<Operands>& walk, Int64 step) {
    for (int k = 0; k < Used; ++k) bytes[k] = 0;
    for (int d = 0; d + 1 < walk.rank; ++d) {
      // The compiler divides in 32 bits whenever both sides fit.
      const auto outer = static_cast<Int64>(static_cast<Uint64>(step) / walk.sizes[d]);
      for (int k = 0; k < Used; ++k)
        bytes[k] += (step - outer * walk.sizes[d]) * walk.strides[d][k];
      step = outer;
    }
    for (int k = 0; k < Used; ++k) bytes[k] += step * walk.strides[walk.rank - 1][k];
  }

  Int64 operator[](int operand) const { return bytes[operand]; }

  Int64 bytes[Used];
};

/// A block's threads as teams that each work on one item, such as a row.
struct Team {
  /// By default, consecutive threads belong to the same team. With `interleaved`, consecutive
  /// threads belong to consecutive teams.
  explicit Team(bool interleaved = false)
      : member(interleaved ? threadIdx.y : threadIdx.x),
        size(interleaved ? blockDim.y : blockDim.x),
        number(interleaved ? threadIdx.x : threadIdx.y),
        in_block(interleaved ? blockDim.x : blockDim.y),
        slot(threadIdx.y * blockDim.x + threadIdx.x),
        spacing(interleaved ? blockDim.x : 1) {}

  /// Calls `body(item, exists)`. Teams past the last item are called too, with `exists` false,
  /// because every thread of the block must reach each barrier.
  template <class Body>
  void for_each_item(Int64 count, const Body& body) const {
    for (Int64 first = Int64{blockIdx.x} * in_block; first < count;
         first += Int64{gridDim.x} * in_block) {
      body(first + number, first + number < count);
    }
  }

  /// Folds the values of the first `active` members pairwise, and gives every member the result.
  template <class T, class Combine>
  T fold(T value, Int64 active, const Combine& combine) const {
    if (size == 1) return value;
    __shared__ T values[max_threads];
    values[slot] = value;
    __syncthreads();
    for (int half = size / 2; half > 0; half /= 2) {
      if (member < half && member + half < active) {
        values[slot] = combine(values[slot], values[slot + half * spacing]);
      }
      __syncthreads();
    }
    value = values[slot - member * spacing];
    __syncthreads();
    return value;
  }

  int member;
  int size;  ///< a power of two
  int number;
  int in_block;
  int slot;     ///< this thread's place in shared memory
  int spacing;  ///< between the places of a team's members
};

/// Keeps the first fault until the host next synchronises. The caller skips the access.
inline void report(Fault* fault, const Fault& details, Int64 index) {
  if (atomicCAS(&fault->state, Fault::none, Fault::claimed) != Fault::none) return;
  fault->op = details.op;
  fault->index = index;
  fault->dim = details.dim;
  fault->size = details.size;
  fault->kind = details.kind;
  __threadfence_system();
  *static_cast<volatile int*>(&fault->state) = Fault::written;
}

}  // namespace retape::gpu
