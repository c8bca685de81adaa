#pragma once

#include "vector/windows.h"

// Max pooling.

namespace retape::cpu_backend::RETAPE_ISA {

/// The first maximum in each lane. It passes over NaN, for which a sum keeps watch: that costs half
/// of heeding it, and each choice rests on one comparison, where g++ 12 would combine AVX-512 masks
/// one bit at a time.
template <class T>
struct Maxima {
  using V = Vec<T>;
  using Positions = typename V::RawInteger;
  using Stored = typename RawVector<int32_t, V::lanes>::Type;

  static Positions all(int64_t position) {
    return Positions{} + static_cast<typename V::Integer>(position);
  }
  static Positions load(const int32_t* in) {
    Stored stored;
    __builtin_memcpy(&stored, in, sizeof(stored));
    return __builtin_convertvector(stored, Positions);
  }
  static Positions load(const int32_t* in, int64_t count) {
    int32_t padded[Vec<int32_t>::lanes];
    Vec<int32_t>::load(in, count).store(padded);
    return load(padded);
  }

  void take(V value, Positions here) {
    positions = (value > values).raw ? here : positions;
    values = where(value > values, value, values);
  }

  void store(T* out, int32_t* out_positions, auto... rest) const {
    values.store(out, rest...);
    const Stored stored = __builtin_convertvector(positions, Stored);
    if constexpr (sizeof...(rest) == 0) {
      __builtin_memcpy(out_positions, &stored, sizeof(stored));
    } else {
      for (int lane = 0; lane < (rest + ...); ++lane) out_positions[lane] = stored[lane];
    }
  }

  V values;
  Positions positions;  ///< to begin with, where the result is if all values are -inf
};

/// Pools one window, NaN and all.
template <class T>
[[gnu::noinline]] void pool_one(T* out, int32_t* position, const T* plane, const Pooling& how,
                                const Span& ys, const Span& xs) {
  int64_t found = ys.first * how.columns.input + xs.first;
  T best = -__builtin_inf();
  for (int64_t y = ys.first; y < ys.end; y += how.rows.dilation) {
    for (int64_t x = xs.first; x < xs.end; x += how.columns.dilation) {
      const int64_t here = y * how.columns.input + x;
      const T value = plane[here * how.depth];
      if (value > best || __builtin_isnan(value)) best = value, found = here;
    }
  }
  *out = best;
  *position = static_cast<int32_t>(found);
}

/// Pools neighbouring windows of a row at once. `Size` is that of an undilated square window, or 0
/// for any window. Unless `Clipped`, every window lies within its plane.
template <class T, int Stride, int Size, bool Clipped>
struct WindowsInLanes {
  using V = Vec<T>;
  using Positions = typename V::RawInteger;
  using Unsigned = typename RawVector<std::make_unsigned_t<typename V::Integer>, V::lanes>::Type;

  // Every other element of two vectors is picked without moving any out of its 16 bytes, which is
  // cheapest. That leaves the windows out of order until the end.
  template <int Parity>
  static constexpr int picked(int lane) {
    constexpr int block = 16 / sizeof(T);
    const int place = lane % block * 2;
    return lane / block * block + place % block + place / block * V::lanes + Parity;
  }
  static constexpr int window_in(int lane) { return Stride == 1 ? lane : picked<0>(lane) / 2; }
  static constexpr int lane_of(int window) {
    int lane = 0;
    while (window_in(lane) != window) ++lane;
    return lane;
  }

  static V tap(const T* row, int64_t reach) {
    if (Stride == 1) return V::load(row + reach);
    // Two neighbouring taps share their loads.
    const bool is_odd = Size > 0 && reach % 2 == 1;
    const V low = V::load(row + reach - is_odd);
    const V high = V::load(row + reach - is_odd + V::lanes);
    return is_odd ? low.template shuffled<picked<1>>(high) : low.template shuffled<picked<0>>(high);
  }

  /// Reads and writes whole vectors, wherever the row ends. Gives up if it may have met NaN.
  static bool try_pool(T* out, int32_t* positions, const T* plane, const Pooling& how,
                       const Span& ys, int64_t left) {
    const int64_t width = how.columns.input;
    const int64_t size = Size > 0 ? Size : how.columns.size;
    const int64_t dilation = Size > 0 ? 1 : how.columns.dilation;
    const V lowest = -__builtin_inf();
    const Positions lefts =
        V::from_bits(V::lane_numbers() * Stride).template shuffled<window_in>().bits() +
        Maxima<T>::all(left);
    Positions first = lefts;
    for (int64_t x = left; Clipped && x < 0; x += dilation) {
      first = first < 0 ? first + Maxima<T>::all(dilation) : first;
    }
    Maxima<T> maxima{lowest, first + Maxima<T>::all(ys.first * width)};
    V watch = 0;
    const auto take_row = [&](int64_t y) {
      V sum = -0.0;
#pragma GCC unroll 3
      for (int64_t k = 0; k < size; ++k) {
        V value = tap(plane + y * width + left, k * dilation);
        const Positions xs = lefts + Maxima<T>::all(k * dilation);
        if (Clipped) {
          const auto limit = reinterpret_cast<Unsigned>(Maxima<T>::all(width));
          value = reinterpret_cast<Unsigned>(xs) < limit ? value.raw : lowest.raw;
        }
        maxima.take(value, xs + Maxima<T>::all(y * width));
        sum = sum + value;
      }
      watch = watch + sum;
    };
    if constexpr (Size > 0) {
#pragma GCC unroll 3
      for (int k = 0; k < Size; ++k) {
        if (!Clipped || ys.first + k < ys.end) take_row(ys.first + k);
      }
    } else {
      for (int64_t y = ys.first; y < ys.end; y += how.rows.dilation) take_row(y);
    }
    if (isnan(watch).any()) return false;
    maxima.values = maxima.values.template shuffled<lane_of>();
    maxima.positions = V::from_bits(maxima.positions).template shuffled<lane_of>().bits();
    maxima.store(out, positions);
    return true;
  }

  // What a vector writes beyond its row is overwritten by the rows that follow.
  [[gnu::flatten, gnu::noinline]] static void run(T* out, int32_t* positions, const T* in,
                                                  const Pooling& given, RowRange range) {
    const Pooling how = given;
    const PoolAxis& columns = how.columns;
    const int64_t plane_size = how.rows.input * columns.input;
    const int64_t reach = (columns.size - 1) * columns.dilation + Stride * V::lanes;
    const int64_t last_read = how.planes * plane_size - reach;
    const int64_t last_write = range.end * columns.output - V::lanes;
    for_each_plane_row(range, how.rows.output, [&](int64_t line, int64_t plane, int64_t row) {
      const Span& ys = how.rows.spans[row];
      const int64_t start = plane * plane_size;
      const int64_t top = start + ys.first * columns.input;
      const int64_t bottom = start + (ys.end - 1) * columns.input;
      for (int64_t column = 0; column < columns.output; column += V::lanes) {
        const int64_t at = line * columns.output + column;
        const int64_t left = column * Stride - (Clipped ? columns.padding : 0);
        if ((!Clipped || top + left >= 0) && bottom + left <= last_read && at <= last_write &&
            try_pool(out + at, positions + at, in + start, how, ys, left)) [[likely]] {
          continue;
        }
        for (int64_t i = 0; i < V::lanes && column + i < columns.output; ++i) {
          pool_one(out + at + i, positions + at + i, in + start, given, ys,
                   columns.spans[column + i]);
        }
      }
    });
  }
};

template <class T>
void max_along_rows(T* out, int32_t* positions, const T* in, const Pooling& how, RowRange range) {
  const auto has_size = [&](int64_t size) {
    return how.rows.size == size && how.columns.size == size && how.rows.dilation == 1 &&
           how.columns.dilation == 1;
  };
  const auto fits = [](const PoolAxis& axis) {
    return axis.padding == 0 && (axis.output - 1) * axis.stride + axis.size <= axis.input;
  };
  auto* run = WindowsInLanes<T, 2, 0, true>::run;
  if (how.columns.stride == 1) {
    run = has_size(3) ? WindowsInLanes<T, 1, 3, true>::run : WindowsInLanes<T, 1, 0, true>::run;
  } else if (has_size(3)) {
    run = WindowsInLanes<T, 2, 3, true>::run;
  } else if (has_size(2) && fits(how.rows) && fits(how.columns)) {
    run = WindowsInLanes<T, 2, 2, false>::run;
  }
  run(out, positions, in, how, range);
}

template <class T>
[[gnu::flatten]] void max_along_depth(T* out, int32_t* positions, const T* in, const Pooling& given,
                                      RowRange range) {
  using V = Vec<T>;
  const Pooling how = given;
  const int64_t width = how.columns.input;
  for_each_window(how, range, [&](int64_t at, int64_t plane, const Span& ys, const Span& xs) {
    for_each_vector_group<V>(how.depth, [&]<int... K>(int64_t i, auto... rest) {
      const Maxima<T> none{-__builtin_inf(), Maxima<T>::all(ys.first * width + xs.first)};
      Maxima<T> maxima[] = {(static_cast<void>(K), none)...};
      V watch = 0;
      for (int64_t y = ys.first; y < ys.end; y += how.rows.dilation) {
        for (int64_t x = xs.first; x < xs.end; x += how.columns.dilation) {
          const T* tap = in + plane + (y * width + x) * how.depth + i;
          const auto load = [&](int k) { return V::load(tap + k * V::lanes, rest...); };
          const V values[] = {load(K)...};
          (maxima[K].take(values[K], Maxima<T>::all(y * width + x)), ...);
          watch = watch + (values[K] + ...);
        }
      }
      (maxima[K].store(out + at + i + K * V::lanes, positions + at + i + K * V::lanes, rest...),
       ...);
      if (!isnan(watch).any()) [[likely]] {
        return;
      }
      for (int64_t c = i; c < i + V::lanes * int{sizeof...(K)} && c < how.depth; ++c) {
        pool_one(out + at + c, positions + at + c, in + plane + c, given, ys, xs);
      }
    });
  });
}

template <class T>
[[gnu::flatten]] void max_backward(T* input_grad, const T* grad, const int32_t* positions,
                                   const Pooling& given, RowRange range) {
  using V = Vec<T>;
  const Pooling how = given;
  collect_gradients(input_grad, how, range, [=](int64_t, int64_t, int64_t position) {
    return [=, here = Maxima<T>::all(position)](int64_t at, auto... rest) {
      return where({Maxima<T>::load(positions + at, rest...) == here}, V::load(grad + at, rest...),
                   V(0));
    };
  });
}

}  // namespace retape::cpu_backend::RETAPE_ISA
