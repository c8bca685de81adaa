#pragma once

#include "complex.h"
#include "grid.h"

namespace retape::gpu {

/// The int64 just before the offsets, which is set once any index is out of range.
inline Int64& bad_index_flag(char* offsets) { return reinterpret_cast<Int64*>(offsets)[-1]; }

template <int = 0>
struct AddOffsets {
  using Arguments = OffsetArguments;

  static void run(const Arguments& a) {
    const Int64 size = a.details.size;
    for_each_index(a.walk.count, [&](Int64 i) {
      const Offsets<2> at(a.walk, i);
      Int64& offset = *reinterpret_cast<Int64*>(a.walk.data[0] + at[0]);
      const Int64 index = *reinterpret_cast<const Int64*>(a.walk.data[1] + at[1]);
      if (index < (a.wraps ? -size : 0) || index >= size) {
        report(a.fault, a.details, index);
        bad_index_flag(a.walk.data[0]) = 1;
      } else {
        offset += (index < 0 ? index + size : index) * a.stride;
      }
    });
  }
};

/// The three operands at one step of a take or a put.
template <class T>
struct Move {
  Move(const Walk<3>& walk, Int64 step) {
    const Offsets<3> at(walk, step);
    to = reinterpret_cast<T*>(walk.data[0] + at[0]);
    from = reinterpret_cast<const T*>(walk.data[1] + at[1]);
    offset = *reinterpret_cast<const Int64*>(walk.data[2] + at[2]);
  }

  T* to;
  const T* from;
  Int64 offset;
};

template <int DType>
struct Take {
  using Arguments = MoveArguments;
  using T = Element<DType>;

  static void run(const Arguments& a) {
    for_each_index(a.walk.count, [&](Int64 i) {
      const Move<T> move(a.walk, i);
      *move.to = bad_index_flag(a.walk.data[2]) != 0 ? T{} : move.from[move.offset];
    });
  }
};

/// The values of kernels::Combine.
enum PutMode { put_assign, put_add, put_multiply, put_maximum, put_minimum };

/// Whether a value takes the place of the maximum or minimum so far. A NaN does, and then stays.
template <int Mode, class T>
bool replaces_extreme(T value, T old) {
  return isnan(Value<T>(value)).raw || (Mode == put_maximum ? value > old : value < old);
}

/// Writes, or combines atomically, in whatever order the threads come.
template <int DType, int Mode>
struct Put {
  using Arguments = MoveArguments;
  using T = Element<DType>;

  static void run(const Arguments& a) {
    if (bad_index_flag(a.walk.data[2]) != 0) return;
    for_each_index(a.walk.count, [&](Int64 i) {
      const Move<T> move(a.walk, i);
      if constexpr (Mode == put_assign) {
        move.to[move.offset] = *move.from;
      } else if constexpr (Mode >= put_maximum) {
        auto* cell = reinterpret_cast<Bits<T>*>(move.to + move.offset);
        const T value = *move.from;
        // A cell only moves one way, so a value that loses to a stale copy of it has lost.
        for (Bits<T> seen = *cell; replaces_extreme<Mode>(value, from_bits<T>(seen));) {
          const Bits<T> found = atomicCAS(cell, seen, from_bits<Bits<T>>(value));
          if (found == seen) break;
          seen = found;
        }
      } else if constexpr (same<T, Int64>) {
        atomicAdd(reinterpret_cast<Uint64*>(move.to + move.offset),
                  static_cast<Uint64>(*move.from));
      } else {
        atomicAdd(move.to + move.offset, *move.from);
      }
    });
  }
};

template <int DType>
struct PutAddresses {
  using Arguments = MoveArguments;
  using T = Element<DType>;

  static void run(const Arguments& a) {
    for_each_index(a.walk.count, [&](Int64 i) {
      const Move<T> move(a.walk, i);
      const Int64 followed = move.to - reinterpret_cast<T*>(a.walk.data[0]);
      a.addresses[i] = followed + move.offset;
    });
  }
};

/// One thread makes all the writes to a cell, in the walk's order.
template <int DType, int Mode>
struct OrderedPut {
  using Arguments = MoveArguments;
  using T = Element<DType>;
  using V = Value<Computed<DType>>;

  static void run(const Arguments& a) {
    if (bad_index_flag(a.walk.data[2]) != 0) return;
    for_each_index(a.walk.count, [&](Int64 i) {
      const Int64 address = a.addresses[a.order[i]];
      if (i > 0 && a.addresses[a.order[i - 1]] == address) return;
      T& cell = reinterpret_cast<T*>(a.walk.data[0])[address];
      for (; i < a.walk.count && a.addresses[a.order[i]] == address; ++i) {
        const T value = *Move<T>(a.walk, a.order[i]).from;
        if constexpr (Mode == put_assign) {
          cell = value;
        } else if constexpr (Mode >= put_maximum) {
          if (replaces_extreme<Mode>(value, cell)) cell = value;
        } else {
          const V old = convert<Computed<DType>>(cell);
          const V more = convert<Computed<DType>>(value);
          cell = convert<T>((Mode == put_add ? old + more : old * more).raw);
        }
      }
    });
  }
};

template <int = 0>
struct Nonzero {
  using Arguments = NonzeroArguments;

  static void run(const Arguments& a) {
    for_each_index(a.count, [&](Int64 i) {
      if (a.mask[i] == 0) return;
      Int64* row = a.coordinates + a.running_count[i] - 1;
      for (int d = a.rank - 1; d >= 0; --d) {
        row[d * a.running_count[a.count - 1]] = i % a.sizes[d];
        i /= a.sizes[d];
      }
    });
  }
};

}  // namespace retape::gpu
