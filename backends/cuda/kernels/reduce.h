#pragma once

#include "functions.h"
#include "grid.h"
#include "sort_key.h"

namespace retape::gpu {

/// Each team folds one piece of what goes into one result.
template <class Fold>
struct Reduction {
  using Arguments = ReduceArguments;
  using Total = typename Fold::Total;
  static_assert(sizeof(Total) <= partial_bytes);

  static Total fold_own(const Arguments& a, const char* input, Int64 i, Int64 end, Int64 step) {
    const auto read = [&](Int64 at) {
      const char* cell = input + Offsets<1>(a.reduced, at)[0];
      return a.reads_partials ? *reinterpret_cast<const Total*>(cell) : Fold::read(cell, at);
    };
    Total total = read(i);
    // Four loads are in flight at once, which hides the memory's latency.
    for (i += step; i + 3 * step < end; i += 4 * step) {
      const Total more[] = {read(i), read(i + step), read(i + 2 * step), read(i + 3 * step)};
      total = Fold::combine(
          total, Fold::combine(Fold::combine(more[0], more[1]), Fold::combine(more[2], more[3])));
    }
    for (; i < end; i += step) total = Fold::combine(total, read(i));
    return total;
  }

  static void run(const Arguments& a) {
    const Team team(a.by_columns);
    const Int64 begin = blockIdx.y * a.piece;
    const Int64 end = smaller(begin + a.piece, a.reduced.count);
    team.for_each_item(a.kept.count, [&](Int64 item, bool exists) {
      const Offsets<2> at(a.kept, exists ? item : 0);
      Total total = {};
      if (exists && begin + team.member < end) {
        total = fold_own(a, a.kept.data[1] + at[1], begin + team.member, end, team.size);
      }
      total = team.fold(total, end - begin, [](Total x, Total y) { return Fold::combine(x, y); });
      if (!exists || team.member != 0) return;
      char* result = a.kept.data[0] + at[0];
      if (a.piece_stride == 0) return Fold::write(result, a.result_dtype, total);
      *reinterpret_cast<Total*>(result + blockIdx.y * a.piece_stride) = total;
    });
  }
};

template <int FunctionIndex, int In, int ComputedIn>
struct FunctionFold {
  using Total = Computed<ComputedIn>;

  static Total read(const char* cell, Int64 /*position*/) {
    return convert<Total>(*reinterpret_cast<const Element<In>*>(cell));
  }
  static Total combine(Total a, Total b) {
    return Function<FunctionIndex>::value(Value<Total>(a), Value<Total>(b)).raw;
  }
  static void write(char* cell, int dtype, Total total) { store(cell, dtype, total); }
};

template <int In, int Largest>
struct PositionFold {
  using Total = SortEntry;

  static Total read(const char* cell, Int64 position) {
    const Int64 key = sort_key<In>(*reinterpret_cast<const Element<In>*>(cell));
    const bool is_nan = is_float<Computed<In>> && key == highest_key;
    return {Largest != 0 || is_nan ? key : ~key, position};
  }
  static Total combine(Total a, Total b) {
    return b.key > a.key || (b.key == a.key && b.position < a.position) ? b : a;
  }
  static void write(char* cell, int /*dtype*/, Total total) {
    *reinterpret_cast<Int64*>(cell) = total.position;
  }
};

template <int FunctionIndex, int In, int ComputedIn>
using Reduce = Reduction<FunctionFold<FunctionIndex, In, ComputedIn>>;

template <int In, int Largest>
using ArgExtreme = Reduction<PositionFold<In, Largest>>;

}  // namespace retape::gpu
