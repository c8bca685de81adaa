#pragma once

#include "loops/windows.h"

// Max pooling.

namespace retape::cpu_backend::RETAPE_ISA {

/// The first maximum in each lane, and its position. It ignores NaN. Callers detect NaN separately,
/// by summing the values, which costs half as much as handling it here. It also keeps each select
/// on a single comparison, where g++ 12 would combine two AVX-512 masks one bit at a time.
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

/// Pools one window in scalar code, with full handling of NaN.
template <class T>
[[gnu::noinline]] void pool_one(T* out, int32_t* position, const T* plane, const Pooling& config,
                                const Span& ys, const Span& xs) {
  int64_t found = ys.first * config.columns.input + xs.first;
  T best = -__builtin_inf();
  for (int64_t y = ys.first; y < ys.end; y += config.rows.dilation) {
    for (int64_t x = xs.first; x < xs.end; x += config.columns.dilation) {
      const int64_t here = y * config.columns.input + x;
      const T value = plane[here * config.depth];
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

  // A shuffle that picks every other element of two vectors. It moves nothing across a 16-byte
  // boundary, which makes it cheap, but leaves the windows out of order in the lanes. The order is
  // restored just before the store.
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

  /// Pools one vector of windows in each of some rows of a plane. It reads and writes whole
  /// vectors, even past the end of a row. Returns false if it may have met a NaN, and the caller
  /// must then compute those windows again.
  [[gnu::flatten, gnu::noinline]] static bool try_pool(T* out, int32_t* positions, const T* plane,
                                                       const Pooling& config, RowRange rows,
                                                       int64_t left) {
    const int64_t width = config.columns.input;
    const int64_t pitch = config.columns.output;
    const int64_t size = Size > 0 ? Size : config.columns.size;
    const int64_t dilation = Size > 0 ? 1 : config.columns.dilation;
    const Span* spans = config.rows.spans;
    const V lowest = -__builtin_inf();
    const Positions lefts = V::lane_numbers() * Stride + Maxima<T>::all(left);
    const Positions lanes_lefts = V::from_bits(lefts).template shuffled<window_in>().bits();
    // Until the end, positions count from each window's corner, and so are the same for every row.
    Positions first = {};
    for (int64_t x = left; Clipped && x < 0; x += dilation) {
      first = lanes_lefts + first < 0 ? first + Maxima<T>::all(dilation) : first;
    }
    V nan_probe = 0;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const Span ys = spans[row];
      const T* corner = plane + ys.first * width + left;
      Maxima<T> maxima{lowest, first};
      V total = -0.0;
      const auto take_row = [&](int64_t down) {
#pragma GCC unroll 3
        for (int64_t k = 0; k < size; ++k) {
          V value = tap(corner + down * width, k * dilation);
          if (Clipped) {
            const auto xs = reinterpret_cast<Unsigned>(lanes_lefts + Maxima<T>::all(k * dilation));
            value = xs < reinterpret_cast<Unsigned>(Maxima<T>::all(width)) ? value.raw : lowest.raw;
          }
          if (Size > 0 && !Clipped && down + k == 0) {
            maxima.values = value;
          } else {
            maxima.take(value, Maxima<T>::all(down * width + k * dilation));
          }
          total = total + value;
        }
      };
      if constexpr (Size > 0) {
#pragma GCC unroll 3
        for (int k = 0; k < Size; ++k) {
          if (!Clipped || ys.first + k < ys.end) take_row(k);
        }
      } else {
        for (int64_t y = ys.first; y < ys.end; ++y) take_row(y - ys.first);
      }
      nan_probe = nan_probe + total;
      maxima.values = maxima.values.template shuffled<lane_of>();
      maxima.positions = V::from_bits(maxima.positions).template shuffled<lane_of>().bits() +
                         lefts + Maxima<T>::all(ys.first * width);
      maxima.store(out + row * pitch, positions + row * pitch);
    }
    return !isnan(nan_probe).any();
  }

  /// Works down the plane a few rows at a time, in strips that are one vector wide. The last strip
  /// may write past the end of a row, into the start of the next. So the strips go from right to
  /// left, and the first strip overwrites that.
  static void run(T* out, int32_t* positions, const T* in, const Pooling& config, RowRange range) {
    constexpr int64_t max_rows = 16;
    const PoolAxis& columns = config.columns;
    const Span* spans = config.rows.spans;
    const int64_t height = config.rows.output;
    const int64_t plane_size = config.rows.input * columns.input;
    const int64_t reach = (columns.size - 1) * columns.dilation + Stride * V::lanes;
    const int64_t last_read = config.planes * plane_size - reach;
    const int64_t last_write = range.end * columns.output - V::lanes;

    const auto pool_strip = [&](int64_t plane, RowRange rows, int64_t column) {
      const int64_t from = plane * plane_size;
      const int64_t to = plane * height * columns.output + column;
      const int64_t left = column * Stride - columns.padding;
      // Near the ends of the tensors, whole vectors would not fit.
      const auto fits = [&](int64_t row) {
        return from + spans[row].first * columns.input + left >= 0 &&
               from + (spans[row].end - 1) * columns.input + left <= last_read &&
               to + row * columns.output <= last_write;
      };
      RowRange done = rows;
      while (done.begin < done.end && !fits(done.begin)) ++done.begin;
      while (done.begin < done.end && !fits(done.end - 1)) --done.end;
      if (!try_pool(out + to, positions + to, in + from, config, done, left)) done.end = done.begin;
      const RowRange rests[] = {{rows.begin, done.begin}, {done.end, rows.end}};
      for (const RowRange rest : rests) {
        for (int64_t row = rest.begin; row < rest.end; ++row) {
          for (int64_t i = 0; i < V::lanes && column + i < columns.output; ++i) {
            const int64_t at = to + row * columns.output + i;
            pool_one(out + at, positions + at, in + from, config, spans[row],
                     columns.spans[column + i]);
          }
        }
      }
    };

    for (int64_t plane = range.begin / height; plane * height < range.end; ++plane) {
      const int64_t end = range.end - plane * height < height ? range.end - plane * height : height;
      const int64_t begin = range.begin > plane * height ? range.begin - plane * height : 0;
      for (int64_t top = begin; top < end; top += max_rows) {
        const RowRange rows{top, top + max_rows < end ? top + max_rows : end};
        for (int64_t strip = (columns.output - 1) / V::lanes; strip >= 0; --strip) {
          pool_strip(plane, rows, strip * V::lanes);
        }
      }
    }
  }
};

template <class T>
void max_along_rows(T* out, int32_t* positions, const T* in, const Pooling& config,
                    RowRange range) {
  const auto has_size = [&](int64_t size) {
    return config.rows.size == size && config.columns.size == size && config.columns.dilation == 1;
  };
  const auto fits = [](const PoolAxis& axis) {
    return axis.padding == 0 && (axis.output - 1) * axis.stride + axis.size <= axis.input;
  };
  auto* run = WindowsInLanes<T, 2, 0, true>::run;
  if (config.columns.stride == 1) {
    run = has_size(3) ? WindowsInLanes<T, 1, 3, true>::run : WindowsInLanes<T, 1, 0, true>::run;
  } else if (has_size(3)) {
    run = WindowsInLanes<T, 2, 3, true>::run;
  } else if (has_size(2) && fits(config.rows) && fits(config.columns)) {
    run = WindowsInLanes<T, 2, 2, false>::run;
  }
  run(out, positions, in, config, range);
}

template <class T>
[[gnu::flatten]] void max_along_depth(T* out, int32_t* positions, const T* in, const Pooling& given,
                                      RowRange range) {
  using V = Vec<T>;
  const Pooling config = given;
  const int64_t width = config.columns.input;
  for_each_window(config, range, [&](int64_t at, int64_t plane, const Span& ys, const Span& xs) {
    for_each_vector_group<V>(config.depth, [&]<int... K>(int64_t i, auto... rest) {
      const Maxima<T> none{-__builtin_inf(), Maxima<T>::all(ys.first * width + xs.first)};
      Maxima<T> maxima[] = {(static_cast<void>(K), none)...};
      V nan_probe = 0;
      for (int64_t y = ys.first; y < ys.end; y += config.rows.dilation) {
        for (int64_t x = xs.first; x < xs.end; x += config.columns.dilation) {
          const T* tap = in + plane + (y * width + x) * config.depth + i;
          const auto load = [&](int k) { return V::load(tap + k * V::lanes, rest...); };
          const V values[] = {load(K)...};
          (maxima[K].take(values[K], Maxima<T>::all(y * width + x)), ...);
          nan_probe = nan_probe + (values[K] + ...);
        }
      }
      (maxima[K].store(out + at + i + K * V::lanes, positions + at + i + K * V::lanes, rest...),
       ...);
      if (!isnan(nan_probe).any()) [[likely]] {
        return;
      }
      for (int64_t c = i; c < i + V::lanes * int{sizeof...(K)} && c < config.depth; ++c) {
        pool_one(out + at + c, positions + at + c, in + plane + c, given, ys, xs);
      }
    });
  });
}

template <class T>
[[gnu::flatten]] void max_backward(T* input_grad, const T* grad, const int32_t* positions,
                                   const Pooling& given, RowRange range) {
  using V = Vec<T>;
  const Pooling config = given;
  collect_gradients(input_grad, config, range, [=](int64_t, int64_t, int64_t position) {
    return [=, here = Maxima<T>::all(position)](int64_t at, auto... rest) {
      return where({Maxima<T>::load(positions + at, rest...) == here}, V::load(grad + at, rest...),
                   V(0));
    };
  });
}

}  // namespace retape::cpu_backend::RETAPE_ISA
