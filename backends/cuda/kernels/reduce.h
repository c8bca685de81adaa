#pragma once

#include "functions.h"
#include "packet.h"
#include "sort_key.h"
#include "team.h"

namespace retape::gpu {

/// Each team folds one piece of what goes into one result, or into a packet of results.
template <class Fold, int Reads>
struct Reduction {
  using Arguments = ReduceArguments;
  using Total = typename Fold::Total;
  using Stored = typename Nth<Reads == partial_results ? 0 : 1, Total, typename Fold::Stored>::Type;
  static_assert(sizeof(Total) <= partial_bytes);
  static constexpr int lanes =
      Reads == row_packets || Reads == column_packets ? packet_lanes(sizeof(Stored)) : 1;
  static constexpr int results = Reads == column_packets ? lanes : 1;
  using Totals = Packet<Total, results>;

  struct Part {
    Total operator[](int lane) const {
      if constexpr (Reads == partial_results) {
        return packet[lane];
      } else {
        return Fold::start(a, packet[lane], Reads == row_packets ? step * lanes + lane : step);
      }
    }

    Totals totals() const {
      Totals all = Totals::of([&](int lane) { return (*this)[lane]; });
#pragma unroll
      for (int lane = results; lane < lanes; ++lane) {
        if (lane < count) all.words[0] = Fold::combine(a, all[0], (*this)[lane]);
      }
      return all;
    }

    const Arguments& a;
    Packet<Stored, lanes> packet;
    int count;
    Int64 step;
  };

  static Totals combine(const Arguments& a, const Totals& x, const Totals& y) {
    return Totals::of([&](int lane) { return Fold::combine(a, x[lane], y[lane]); });
  }

  static Totals fold_own(const Arguments& a, const char* input, int columns, Int64 i, Int64 end,
                         Int64 step) {
    const auto load = [&](Int64 at) -> Part {
      const Offsets<1> offset(a.reduced, at);
      const int count =
          Reads == row_packets ? lanes_in<lanes>(a.run - offset.inner * lanes) : columns;
      const auto* first = reinterpret_cast<const Stored*>(input + offset[0]);
      return {a, Packet<Stored, lanes>::load(first, count), count, at};
    };
    Totals totals = load(i).totals();
    // Four loads are in flight at once, which hides the memory's latency.
    for (i += step; i + 3 * step < end; i += 4 * step) {
      const Part more[] = {load(i), load(i + step), load(i + 2 * step), load(i + 3 * step)};
      totals = combine(a, totals,
                       combine(a, combine(a, more[0].totals(), more[1].totals()),
                               combine(a, more[2].totals(), more[3].totals())));
    }
#pragma unroll 1
    for (; i < end; i += step) totals = combine(a, totals, load(i).totals());
    return totals;
  }

  static void run(const Arguments& a) {
    const Team team(a.by_columns);
    const Int64 begin = blockIdx.y * a.piece;
    const Int64 end = smaller(begin + a.piece, a.reduced.count);
    team.for_each_item(a.kept.count, [&](Int64 item, bool exists) {
      const Offsets<2> at(a.kept, exists ? item : 0);
      const int columns = results == 1 ? 1 : lanes_in<lanes>(a.run - at.inner * lanes);
      Totals totals = {};
      if (exists && begin + team.member < end) {
        totals = fold_own(a, a.kept.data[1] + at[1], columns, begin + team.member, end, team.size);
      }
#pragma unroll
      for (int lane = 0; lane < results; ++lane) {
        const Total total = team.fold(totals[lane], end - begin,
                                      [&](Total x, Total y) { return Fold::combine(a, x, y); });
        if (!exists || team.member != 0 || lane >= columns) continue;
        char* result = a.kept.data[0] + at[0] + lane * (a.kept.strides[0][0] / results);
        if (a.piece_stride == 0) {
          Fold::write(a, result, total);
        } else {
          *reinterpret_cast<Total*>(result + blockIdx.y * a.piece_stride) = total;
        }
      }
    });
  }
};

template <int FunctionIndex, int In, int ComputedIn>
struct FunctionFold {
  using Stored = Element<In>;
  using Total = Computed<ComputedIn>;

  static Total start(const ReduceArguments& /*a*/, Stored element, Int64 /*position*/) {
    return convert<Total>(element);
  }
  static Total combine(const ReduceArguments& /*a*/, Total x, Total y) {
    return Function<FunctionIndex>::value(Value<Total>(x), Value<Total>(y)).raw;
  }
  static void write(const ReduceArguments& a, char* cell, Total total) {
    store(cell, a.result_dtype, total);
  }
};

/// A second sum, of shrunk elements, stands in where the plain one has overflowed.
template <int In>
struct MeanFold {
  using Stored = Element<In>;
  using T = Computed<In>;
  struct Total {
    T plain;
    T shrunk;
  };
  static constexpr auto shrinkage = static_cast<T>(ranges::sum_shrinkage);

  static Total start(const ReduceArguments& /*a*/, Stored element, Int64 /*position*/) {
    return {convert<T>(element), convert<T>(element) * shrinkage};
  }
  static Total combine(const ReduceArguments& /*a*/, Total x, Total y) {
    return {x.plain + y.plain, x.shrunk + y.shrunk};
  }
  static void write(const ReduceArguments& a, char* cell, Total total) {
    const auto count = static_cast<T>(a.how.divisor);
    const bool is_finite = !::isinf(total.plain) && !::isnan(total.plain);
    store(cell, a.result_dtype, is_finite ? total.plain / count : total.shrunk / count / shrinkage);
  }
};

/// `P` is the power if that is 1 or 2, and otherwise 0.
template <int In, int P>
struct PowerFold {
  using Stored = Element<In>;
  using T = Computed<In>;
  using Total = ranges::ScaledPowers<T>;

  // Not inlined, since it is long and the unrolled loops call it in many places.
  __noinline__ static T raised(T size, T p) { return exact::pow(size, p); }

  struct Power {
    explicit Power(const ReduceArguments& a) : p(P != 0 ? P : static_cast<T>(a.how.p)) {}
    T operator()(T size) const { return P == 1 ? size : P == 2 ? size * size : raised(size, p); }
    T root(T sum) const { return P == 1 ? sum : P == 2 ? ::sqrt(sum) : raised(sum, 1 / p); }

    T p;
  };

  static Total start(const ReduceArguments& a, Stored element, Int64 /*position*/) {
    return Total::of(::fabs(convert<T>(element)), Power(a));
  }
  static Total combine(const ReduceArguments& a, Total x, Total y) { return x.plus(y, Power(a)); }
  static void write(const ReduceArguments& a, char* cell, Total total) {
    store(cell, a.result_dtype, total.result(a.how, Power(a)));
  }
};

template <int In, int Largest>
struct PositionFold {
  using Stored = Element<In>;
  struct Total {
    Uint64 key;
    Int64 position;
  };

  static Total start(const ReduceArguments& /*a*/, Stored element, Int64 position) {
    const SortKey<In> key = sort_key<In>(element);
    const bool is_nan = is_float<Computed<In>> && key == highest_key<In>;
    return {Largest != 0 || is_nan ? key : key ^ highest_key<In>, position};
  }
  static Total combine(const ReduceArguments& /*a*/, Total x, Total y) {
    return y.key > x.key || (y.key == x.key && y.position < x.position) ? y : x;
  }
  static void write(const ReduceArguments& /*a*/, char* cell, Total total) {
    *reinterpret_cast<Int64*>(cell) = total.position;
  }
};

template <int Reads, int FunctionIndex, int In, int ComputedIn>
using Reduce = Reduction<FunctionFold<FunctionIndex, In, ComputedIn>, Reads>;

template <int Reads, int In>
using Mean = Reduction<MeanFold<In>, Reads>;

template <int Reads, int In, int P>
using SumPowers = Reduction<PowerFold<In, P>, Reads>;

template <int Reads, int In, int Largest>
using ArgExtreme = Reduction<PositionFold<In, Largest>, Reads>;

}  // namespace retape::gpu
