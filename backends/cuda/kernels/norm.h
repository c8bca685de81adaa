#pragma once

#include "norm_arguments.h"
#include "row.h"

namespace retape::gpu {

/// Layer norm, or group norm if `Grouped`. One team a set, for the output or the input's gradient.
template <int DType, int Backward, int Grouped>
struct Normalize {
  using Arguments = NormArguments;
  using Set = Row<DType, 1 + Backward>;
  using Part = typename Set::Part;
  using Values = typename Set::Values;
  using T = Computed<DType>;
  static constexpr int resident_blocks = Grouped != 0 ? 0 : Set::resident_blocks;

  /// The weights or the biases of a part's elements.
  static Values parameters(const Arguments& a, const void* all, Int64 first_channel,
                           const Part& part, T otherwise) {
    if (!all) return Values::filled(otherwise);
    const T* values = static_cast<const T*>(all) + first_channel;
    if constexpr (Grouped == 0) {
      return Values::load(values + part.first, part.count);
    } else {
      auto [channel, position] = divide(part.first, a.positions);
      if (position + part.count <= a.positions.value) return Values::filled(values[channel]);
      return Values::of([&](int lane) {
        const T value = lane < part.count ? values[channel] : otherwise;
        if (++position == a.positions.value) {
          position = 0;
          ++channel;
        }
        return value;
      });
    }
  }

  static Int64 first_channel_of(const Arguments& a, Int64 number) {
    return Grouped != 0 ? number % a.set_step * a.width : 0;
  }

  /// A set's statistics, in some unit.
  struct Moments {
    T mean = 0;
    T rest = 0;  ///< what rounding the mean has left out
    T squares = 0;
  };

  /// `sum(term)` adds up a function of the set's elements.
  template <class Sum>
  static Moments measure(const Arguments& a, const Element<DType>* row, T unit, const Sum& sum) {
    Moments m;
    if (a.mean) {
      // Measured from the first element, so that a large offset costs the mean no digits.
      const T first = convert<T>(*row) * unit;
      const T offset =
          sum([&](T x) { return x * unit - first; }) / static_cast<T>(a.width * a.positions.value);
      m.mean = first + offset;
      m.rest = offset - (m.mean - first);
    }
    const auto deviation = [&](T x) { return x * unit - m.mean - m.rest; };
    m.squares = sum([&](T x) { return deviation(x) * deviation(x); });
    return m;
  }

  /// `back` takes the moments out of their unit.
  static void save(const Arguments& a, Int64 number, const Moments& m, T back, T inverse_std) {
    const auto put = [&](void* values, T value) {
      if (values) static_cast<T*>(values)[number] = value;
    };
    put(a.inverse_std, inverse_std);
    put(a.mean, m.mean * back);
    put(a.mean_rest, m.rest * back);
    put(a.variance, m.squares / static_cast<T>(a.width * a.positions.value - 1) * back * back);
  }

  static T spread_of(const Arguments& a, const Moments& m, T eps) {
    return m.squares / static_cast<T>(a.width * a.positions.value) + eps;
  }

  /// Does a set's forward again if it needs another unit. It takes one element at a time, and comes
  /// after all the block's sets, so that it takes no registers from the usual path.
  static void mend(const Arguments& a, const Team& team, Int64 number, bool exists) {
    const Int64 length = a.width * a.positions.value;
    const auto* row = static_cast<const Element<DType>*>(a.input) + number * length;
    const auto for_each = [&](const auto& body) {
#pragma unroll 1
      for (Int64 i = team.member; exists && i < length; i += team.size) body(i, convert<T>(row[i]));
    };
    const auto sum = [&](const auto& term) {
      double total = 0;
      for_each([&](Int64 /*i*/, T x) { total += term(x); });
      return team.sum(static_cast<T>(total));
    };
    const Moments plain = measure(a, row, 1, sum);
    const T unit = ranges::measuring_unit(plain.mean, spread_of(a, plain, static_cast<T>(a.eps)));
    const Moments m = measure(a, row, unit, sum);
    if (!exists || unit == 1) return;
    const auto root_eps = static_cast<T>(a.root_eps);
    const T spread = spread_of(a, m, (root_eps * unit) * (root_eps * unit));
    // In a small unit eps may underflow, which matters if there is nothing else.
    const T inverse_std = m.squares == 0 ? 1 / root_eps : unit / ::sqrt(spread);
    if (team.member == 0) save(a, number, m, 1 / unit, inverse_std);
    const ranges::Standardizer<T> standard(m.mean / unit, m.rest / unit, inverse_std);
    for_each([&](Int64 i, T x) {
      const auto [own, position] = divide(i, a.positions);
      const Int64 channel = first_channel_of(a, number) + own;
      T y = standard(x);
      if (a.weight) y *= static_cast<const T*>(a.weight)[channel];
      if (a.bias) y += static_cast<const T*>(a.bias)[channel];
      static_cast<Element<DType>*>(a.result)[number * length + i] = convert<Element<DType>>(y);
    });
  }

  /// Returns whether the squares stayed in range.
  static bool forward(const Arguments& a, const Set& set, Int64 number, Int64 first_channel,
                      bool exists) {
    const Int64 length = a.width * a.positions.value;
    const auto* row = static_cast<const Element<DType>*>(a.input) + number * length;
    const Moments m = measure(a, row, 1, [&](const auto& term) {
      return set.sum([&](const Part& part) {
        const Values x = part[0];
        return Values::of([&](int lane) { return term(x[lane]); });
      });
    });
    const T spread = spread_of(a, m, static_cast<T>(a.eps));
    const T inverse_std = 1 / ::sqrt(spread);
    set.write(a.result, [&](const Part& part) {
      const Values x = part[0];
      const Values w = parameters(a, a.weight, first_channel, part, 1);
      const Values b = parameters(a, a.bias, first_channel, part, 0);
      return Values::of(
          [&](int lane) { return (x[lane] - m.mean - m.rest) * inverse_std * w[lane] + b[lane]; });
    });
    if (exists && set.team.member == 0) save(a, number, m, 1, inverse_std);
    return !exists || ranges::measuring_unit(m.mean, spread) == 1;
  }

  static void backward(const Arguments& a, const Set& set, Int64 number, Int64 first_channel) {
    const auto length = static_cast<T>(a.width * a.positions.value);
    const ranges::Standardizer<T> standard = a.standardizer<T>(number);
    const T inverse_std = standard.factor / 2;
    const auto normal = [&](const Part& part) {
      const Values x = part[0];
      return Values::of([&](int lane) { return standard(x[lane]); });
    };
    const auto weighted = [&](const Part& part) {
      const Values g = part[1];
      const Values w = parameters(a, a.weight, first_channel, part, 1);
      return Values::of([&](int lane) { return g[lane] * w[lane]; });
    };
    double own_level = 0;
    double own_slope = 0;
    set.for_each([&](const Part& part) {
      const Values g = weighted(part);
      const Values n = normal(part);
      own_level += g.sum(part.count);
      own_slope += Values::of([&](int lane) { return g[lane] * n[lane]; }).sum(part.count);
    });
    const T level = a.mean ? set.team.sum(static_cast<T>(own_level)) / length : 0;
    const T slope = set.team.sum(static_cast<T>(own_slope)) / length;
    set.write(a.result, [&](const Part& part) {
      const Values g = weighted(part);
      const Values n = normal(part);
      return Values::of(
          [&](int lane) { return (g[lane] - level - n[lane] * slope) * inverse_std; });
    });
  }

  static void run(const Arguments& a) {
    const Team team;
    bool holds = true;
    team.for_each_item(a.samples * a.set_step, [&](Int64 item, bool exists) {
      const Int64 number = exists ? item : 0;
      const Int64 length = exists ? a.width * a.positions.value : 0;
      const Int64 first_channel = first_channel_of(a, number);
      if constexpr (Backward == 0) {
        holds &= forward(a, Set(team, number, length, a.input), number, first_channel, exists);
      } else {
        backward(a, Set(team, number, length, a.input, a.grad), number, first_channel);
      }
    });
    if constexpr (Backward == 0) {
      // Sums have barriers, so the whole block goes back if one of its teams must.
      if (!__syncthreads_or(!holds)) return;
      team.for_each_item(a.samples * a.set_step, [&](Int64 item, bool exists) {
        mend(a, team, exists ? item : 0, exists);
      });
    }
  }
};

}  // namespace retape::gpu
