#pragma once

#include "grid.h"
#include "norm_arguments.h"

namespace retape::gpu {

template <class T>
T sum_over(const Team& team, T value) {
  return team.fold(value, team.size, [](T x, T y) { return x + y; });
}

/// One team a set, for the output or for the input's gradient. A set is short enough for its later
/// passes to come from the cache.
template <int DType, int Backward>
struct Normalize {
  using Arguments = NormArguments;
  using Stored = Element<DType>;
  using T = Computed<DType>;

  struct Set {
    const Arguments& a;
    const Team& team;
    Int64 number;
    Int64 length;  ///< 0 for a team past the last set
    Int64 first_channel = number % a.set_step * a.width;

    T read(const void* tensor, Int64 i) const {
      return convert<T>(static_cast<const Stored*>(tensor)[number * length + i]);
    }
    T parameter(const void* values, Int64 i, T otherwise) const {
      if (!values) return otherwise;
      return static_cast<const T*>(
          values)[first_channel + (a.positions == 1 ? i : i / a.positions)];
    }
    template <class Term>
    T average(const Term& term) const {
      T total = 0;
      for (Int64 i = team.member; i < length; i += team.size) total += term(i);
      return sum_over(team, total) / static_cast<T>(a.width * a.positions);
    }
    template <class Result>
    void write(const Result& result) const {
      Stored* out = static_cast<Stored*>(a.result) + number * length;
      for (Int64 i = team.member; i < length; i += team.size) out[i] = convert<Stored>(result(i));
    }
  };

  static void forward(const Arguments& a, const Set& set) {
    // Measured from the first element, so that a large offset costs the mean no digits.
    const T first = a.mean && set.length > 0 ? set.read(a.input, 0) : 0;
    const T mean =
        a.mean ? first + set.average([&](Int64 i) { return set.read(a.input, i) - first; }) : 0;
    const auto deviation = [&](Int64 i) { return set.read(a.input, i) - mean; };
    const T variance = set.average([&](Int64 i) { return deviation(i) * deviation(i); });
    const T inverse_std = 1 / ::sqrt(variance + static_cast<T>(a.eps));
    set.write([&](Int64 i) {
      return deviation(i) * inverse_std * set.parameter(a.weight, i, 1) +
             set.parameter(a.bias, i, 0);
    });
    if (set.length == 0 || set.team.member != 0) return;
    static_cast<T*>(a.inverse_std)[set.number] = inverse_std;
    if (a.mean) static_cast<T*>(a.mean)[set.number] = mean;
    if (a.variance)
      static_cast<T*>(a.variance)[set.number] = variance * set.length / (set.length - 1);
  }

  static void backward(const Arguments& a, const Set& set) {
    const T mean = a.mean ? static_cast<const T*>(a.mean)[set.number] : 0;
    const T inverse_std = static_cast<const T*>(a.inverse_std)[set.number];
    const auto normal = [&](Int64 i) { return (set.read(a.input, i) - mean) * inverse_std; };
    const auto weighted = [&](Int64 i) {
      return set.read(a.grad, i) * set.parameter(a.weight, i, 1);
    };
    const T level = a.mean ? set.average(weighted) : 0;
    const T slope = set.average([&](Int64 i) { return weighted(i) * normal(i); });
    set.write([&](Int64 i) { return (weighted(i) - level - normal(i) * slope) * inverse_std; });
  }

  static void run(const Arguments& a) {
    const Team team;
    team.for_each_item(a.samples * a.set_step, [&](Int64 number, bool exists) {
      const Set set{a, team, exists ? number : 0, exists ? a.width * a.positions : 0};
      if constexpr (Backward == 0) {
        forward(a, set);
      } else {
        backward(a, set);
      }
    });
  }
};

/// One team a channel, and one piece of its elements for each of the grid's rows. The result is
/// (pieces, 2, channels): the weight's sums, then the bias's.
template <int DType>
struct NormParameterSums {
  using Arguments = NormArguments;
  using Stored = Element<DType>;
  using T = Computed<DType>;

  static void run(const Arguments& a) {
    const Team team(a.positions == 1);
    team.for_each_item(a.channels, [&](Int64 channel, bool exists) {
      const Int64 count = exists ? a.samples * a.positions : 0;
      const Int64 own_set = channel / a.width;
      T weight_sum = 0;
      T bias_sum = 0;
      for (Int64 i = Int64{blockIdx.y} * team.size + team.member; i < count;
           i += Int64{gridDim.y} * team.size) {
        const Int64 sample = a.positions == 1 ? i : i / a.positions;
        const Int64 at = (sample * (a.channels - 1) + channel) * a.positions + i;
        const Int64 set = sample * a.set_step + own_set;
        const T mean = a.mean ? static_cast<const T*>(a.mean)[set] : 0;
        const T deviation = convert<T>(static_cast<const Stored*>(a.input)[at]) - mean;
        const T grad = convert<T>(static_cast<const Stored*>(a.grad)[at]);
        weight_sum += grad * deviation * static_cast<const T*>(a.inverse_std)[set];
        bias_sum += grad;
      }
      weight_sum = sum_over(team, weight_sum);
      bias_sum = sum_over(team, bias_sum);
      if (!exists || team.member != 0) return;
      T* out = static_cast<T*>(a.result) + 2 * a.channels * blockIdx.y + channel;
      out[0] = weight_sum;
      out[a.channels] = bias_sum;
    });
  }
};

}  // namespace retape::gpu
