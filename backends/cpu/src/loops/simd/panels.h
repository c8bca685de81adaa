#pragma once

#include "loops/simd/square.h"
#include "loops/simd/vec.h"
#include "loops/strided_rows.h"

// Panels of doubles, whose lines are a few vectors wide, and a register-blocked loop over them in
// which any step can take the place of a product's multiply-add.

namespace retape::cpu_backend::RETAPE_ISA::panels {

using V = Vec<double>;

/// With `rows_at_once`, as many sums as fit while leaving registers for a step's temporaries.
inline constexpr int vectors = vector_bytes == 64 ? 4 : 2;
inline constexpr int rows_at_once = 4;
inline constexpr int64_t width = int64_t{vectors} * V::lanes;

constexpr int64_t whole_rows(int64_t rows) {
  return (rows + rows_at_once - 1) / rows_at_once * rows_at_once;
}

using Narrow = RawVector<float, V::lanes>::Type;

inline V widened(Narrow floats) {
#if defined(__AVX512F__)
  // g++ 12 would convert each half by itself.
  return _mm512_maskz_cvtps_pd(0xff, floats);
#elif defined(__AVX2__)
  return _mm256_cvtps_pd(floats);
#else
  return __builtin_convertvector(floats, V::Raw);
#endif
}

inline Narrow narrowed(V v) { return __builtin_convertvector(v.raw, Narrow); }

/// As Vec::load, from either type.
template <class T, class... Count>
V load(const T* in, Count... count) {
  if constexpr (std::is_same_v<T, double>) {
    return V::load(in, count...);
  } else {
    Narrow floats;
    if constexpr (sizeof...(count) == 0) {
      __builtin_memcpy(&floats, in, sizeof(floats));
    } else {
      const Vec<float> part = Vec<float>::load(in, count...);
      __builtin_memcpy(&floats, &part, sizeof(floats));
    }
    return widened(floats);
  }
}

/// As Vec::store, to either type.
template <class T, class... Count>
void store(T* out, V v, Count... count) {
  if constexpr (std::is_same_v<T, double>) {
    v.store(out, count...);
  } else if constexpr (const Narrow floats = narrowed(v); sizeof...(count) == 0) {
    __builtin_memcpy(out, &floats, sizeof(floats));
  } else {
    Vec<float> part = 0;
    __builtin_memcpy(&part.raw, &floats, sizeof(floats));
    part.store(out, count...);
  }
}

/// Fills `lines` lines of a panel with `lanes` numbers each, and zeros after them.
template <class T>
[[gnu::noinline, gnu::flatten]] void pack(V* panel, const T* from, int64_t line_stride,
                                          int64_t lane_stride, int64_t lines, int64_t lanes) {
  for (int64_t line = 0; line < lines && lanes < width; ++line) {
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) panel[line * vectors + v] = 0;
  }
  const auto put = [=](int64_t line, uint64_t lane, V v, auto... /*rest*/) {
    panel[line * vectors + lane / V::lanes] = v;
  };
  if (line_stride == 1 && lane_stride != 1) {
    const auto get = [=](int64_t lane, int64_t line, auto... rest) {
      return load(from + lane * lane_stride + line, rest...);
    };
    return for_each_transposed<V>(lanes, lines, get, put);
  }
  for (int64_t line = 0; line < lines; ++line, from += line_stride) {
    for_each_vector<V>(lanes, [&](int64_t lane, auto... rest) {
      if (lane_stride == 1) return put(line, lane, load(from + lane, rest...));
      V gathered = lane_stride == 0 ? where(V::below(lanes - lane), *from, 0) : V(0);
      for (int i = 0; lane_stride != 0 && i < V::lanes && lane + i < lanes; ++i) {
        gathered.raw[i] = from[(lane + i) * lane_stride];
      }
      put(line, lane, gathered);
    });
  }
}

/// Copies rows as doubles, each padded with zeros to whole vectors and to `whole_rows(length)`.
template <class T>
[[gnu::flatten]] void widen_rows(StridedRows<double> to, StridedRows<const T> from, int64_t rows,
                                 int64_t length) {
  for (int64_t row = 0; row < rows; ++row) {
    if constexpr (V::lanes < rows_at_once) {
      V(0).store(to.first + row * to.stride + whole_rows(length) - V::lanes);
    }
    for_each_vector<V>(length, [&](int64_t i, auto... rest) {
      load(from.first + row * from.stride + i, rest...).store(to.first + row * to.stride + i);
    });
  }
}

/// For each of `rows` lines of `sums`, a multiple of `rows_at_once`, and each k below `depth`:
/// part = step(part, scalars[row, k], index of the vector in line k, index of the vector in
/// `sums`). The parts start from zero and `join(sum, part)` takes them in, which keeps long sums
/// accurate.
template <int64_t RowStride, int64_t DepthStride, class Step, class Join>
[[gnu::noinline, gnu::flatten]] void accumulate(V* sums, int64_t rows, const double* scalars,
                                                int64_t depth, Step step, Join join) {
  constexpr int count = rows_at_once * vectors;
  for (int64_t first = 0; first < rows * vectors; first += count) {
    V held[count];
#pragma GCC unroll 16
    for (V& part : held) part = 0;
    for (int64_t k = 0; k < depth; ++k) {
#pragma GCC unroll 16
      for (int i = 0; i < count; ++i) {
        const V scalar = scalars[i / vectors * RowStride + k * DepthStride];
        held[i] = step(held[i], scalar, k * vectors + i % vectors, first + i);
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < count; ++i) join(sums[first + i], held[i]);
    scalars += rows_at_once * RowStride;
  }
}

}  // namespace retape::cpu_backend::RETAPE_ISA::panels
