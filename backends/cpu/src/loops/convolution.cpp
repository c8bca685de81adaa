#include "loops/convolution.h"

#include "loops/simd/tiles.h"
#include "loops/simd/vec.h"
#include "loops/tables.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

template <int Odd>
constexpr int every_other_lane(int lane) {
  return 2 * lane + Odd;
}

/// Puts a lane of the second vector after each lane of one half of the first.
template <int Lanes, int Half>
constexpr int spread_lane(int lane) {
  return lane % 2 == 0 ? (Half * Lanes + lane) / 2 : Lanes;
}

template <class T, class Body>
[[gnu::always_inline]] inline void for_each_line(const Sampling<T> sampling, const Body& body) {
  for (int64_t row = 0; row < sampling.rows; ++row) {
    body(sampling.image.first + row * sampling.image.stride,
         sampling.plane.first + row * sampling.plane.stride);
  }
}

/// For a line that is read at a stride of 2: calls `body(i, first, second)` for each vector of
/// results. Each comes from two vectors of the image, and `first` and `second` say how many lanes
/// of those may be accessed. `second` is zero or negative if that vector is not needed.
template <class V, class Body>
[[gnu::always_inline]] inline void for_each_pair(int64_t columns, const Body& body) {
  for (int64_t i = 0; i < columns; i += V::lanes) {
    const int64_t span = 2 * smaller(V::lanes, columns - i) - 1;
    body(i, smaller(span, V::lanes), span - V::lanes);
  }
}

template <class T>
[[gnu::flatten]] void copy_to_plane(const Sampling<T>& sampling) {
  using V = Vec<T>;
  const int64_t columns = sampling.columns;
  const int64_t step = sampling.step;
  if (step == 1) {
    for_each_line(sampling, [&](const T* image, T* plane) {
      for_each_vector<V>(columns, [&](int64_t i, auto... rest) {
        V::load(image + i, rest...).store(plane + i, rest...);
      });
    });
  } else if (step == 2) {
    for_each_line(sampling, [&](const T* image, T* plane) {
      for_each_pair<V>(columns, [&](int64_t i, int64_t first, int64_t second) {
        const V next = second > 0 ? V::load(image + 2 * i + V::lanes, second) : 0;
        const V taken = V::load(image + 2 * i, first).template shuffled<every_other_lane<0>>(next);
        taken.store(plane + i, smaller(V::lanes, columns - i));
      });
    });
  } else {
    for_each_line(sampling, [&](const T* image, T* plane) {
      for (int64_t i = 0; i < columns; ++i) plane[i] = image[i * step];
    });
  }
}

template <class T>
[[gnu::flatten]] void add_to_image(const Sampling<T>& sampling) {
  using V = Vec<T>;
  const int64_t columns = sampling.columns;
  const int64_t step = sampling.step;
  const auto add = [](T* sum, V term, int64_t count) {
    if (count > 0) (V::load(sum, count) + term).store(sum, count);
  };
  if (step == 2) {
    for_each_line(sampling, [&](T* image, const T* plane) {
      for_each_pair<V>(columns, [&](int64_t i, int64_t first, int64_t second) {
        const V terms = V::load(plane + i, smaller(V::lanes, columns - i));
        add(image + 2 * i, terms.template shuffled<spread_lane<V::lanes, 0>>(), first);
        add(image + 2 * i + V::lanes, terms.template shuffled<spread_lane<V::lanes, 1>>(), second);
      });
    });
  } else {
    for_each_line(sampling, [&](T* image, const T* plane) {
      for (int64_t i = 0; i < columns; ++i) image[i * step] += plane[i];
    });
  }
}

template <class T>
void multiply(StridedRows<T> out, const Factors<T>& a, const ListedRows<T>& b, bool adds) {
  TileProduct<T, true>{.out = out,
                       .a = a.first,
                       .a_row_stride = a.row_stride,
                       .a_depth_stride = a.column_stride,
                       .b = {b.base, 0},
                       .rows = a.rows,
                       .columns = b.length,
                       .depth = b.count,
                       .addend = {adds ? out.first : nullptr, out.stride},
                       .b_offsets = b.offsets}
      .run();
}

/// Writes the sum of each vector's lanes, in whole vectors. Every step halves the number of
/// vectors.
template <int Span = 1, class V, int Count>
[[gnu::always_inline]] inline void store_lane_sums(typename V::Element* out,
                                                   const V (&vectors)[Count]) {
  if constexpr (Span == V::lanes) {
    for (int i = 0; i < Count; ++i) vectors[i].store(out + i * V::lanes);
  } else {
    V merged[(Count + 1) / 2];
#pragma GCC unroll 12
    for (int i = 0; i < Count; i += 2) {
      const V next = i + 1 < Count ? vectors[i + 1] : 0;
      merged[i / 2] = vectors[i].template shuffled<every_other_lane<0>>(next) +
                      vectors[i].template shuffled<every_other_lane<1>>(next);
    }
    store_lane_sums<2 * Span>(out, merged);
  }
}

/// The size of a patch of dot products: as many accumulators as fit while leaving registers for the
/// operands.
constexpr int dot_rows = vector_bytes == 64 ? 4 : 3;
constexpr int dot_columns = vector_bytes == 64 ? 6 : 4;

template <class T, int Rows>
[[gnu::noinline, gnu::flatten]] void add_band_of_dots(StridedRows<T> out, StridedRows<const T> a,
                                                      const ListedRows<T> b) {
  using V = Vec<T>;
  for (int64_t column = 0; column < b.count; column += dot_columns) {
    const int64_t columns = smaller(dot_columns, b.count - column);
    const T* lines[dot_columns];
#pragma GCC unroll 6
    for (int j = 0; j < dot_columns; ++j) {
      lines[j] = b.base + b.offsets[column + smaller(j, columns - 1)];
    }
    V sums[Rows * dot_columns];
#pragma GCC unroll 24
    for (V& sum : sums) sum = 0;
    for_each_vector<V>(b.length, [&](int64_t at, auto... rest) {
      V factors[Rows];
#pragma GCC unroll 4
      for (int i = 0; i < Rows; ++i) factors[i] = V::load(a.first + i * a.stride + at, rest...);
#pragma GCC unroll 6
      for (int j = 0; j < dot_columns; ++j) {
        const V term = V::load(lines[j] + at, rest...).in_register();
#pragma GCC unroll 4
        for (int i = 0; i < Rows; ++i) {
          sums[i * dot_columns + j] = sums[i * dot_columns + j] + factors[i] * term;
        }
      }
    });
    alignas(V) T dots[Rows * dot_columns + V::lanes];
    store_lane_sums(dots, sums);
    for (int i = 0; i < Rows; ++i) {
      for (int j = 0; j < columns; ++j) {
        out.first[i * out.stride + column + j] += dots[i * dot_columns + j];
      }
    }
  }
}

template <class T>
void add_dots(StridedRows<T> out, StridedRows<const T> a, int64_t rows, const ListedRows<T>& b) {
  constexpr decltype(&add_band_of_dots<T, 1>) by_height[] = {
      add_band_of_dots<T, 1>, add_band_of_dots<T, 2>, add_band_of_dots<T, 3>,
      add_band_of_dots<T, dot_rows>};
  // The bands get equal heights, because a thin last band would have too few independent sums to
  // hide the latency of a multiply-add.
  for (int64_t bands = (rows + dot_rows - 1) / dot_rows; bands > 0; --bands) {
    const int64_t height = rows / bands;
    by_height[height - 1](out, a, b);
    rows -= height;
    out.first += height * out.stride;
    a.first += height * a.stride;
  }
}

template <class T>
constexpr ConvolutionLoops<T> convolution_loops = {copy_to_plane<T>, add_to_image<T>, multiply<T>,
                                                   add_dots<T>};

}  // namespace

void add_convolution_loops(VectorLoops& loops) {
  loops.floats.convolution = &convolution_loops<float>;
  loops.doubles.convolution = &convolution_loops<double>;
}

}  // namespace retape::cpu_backend::RETAPE_ISA
