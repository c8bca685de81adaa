#include "loops/fourier.h"

#include "loops/butterflies.h"
#include "loops/simd/square.h"
#include "loops/tables.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

// ---- Lines into lanes and back

template <int Part>
constexpr int lane_of_part(int lane) {
  return 2 * lane + Part;
}

/// The lines of one vector. Lanes beyond the last line repeat it.
template <class V>
struct LanesOfLines {
  using T = typename V::Element;

  LanesOfLines(const FourierLines& lines, int64_t first, int64_t count, int64_t length)
      : step(2 * lines.point_step),
        ahead(first + 2 * V::lanes <= count ? 2 * V::lanes * lines.line_step : 0),
        are_rows(lines.point_step == 1 && 2 * length >= V::lanes),
        are_columns(lines.line_step == 1 && first + V::lanes <= count) {
    for (int lane = 0; lane < V::lanes; ++lane) {
      starts[lane] =
          reinterpret_cast<T*>(lines.data) + 2 * smaller(first + lane, count - 1) * lines.line_step;
    }
  }

  T* starts[V::lanes];
  int64_t step;
  /// To the lines of the next vector. Short rows end before the processor learns to fetch them.
  int64_t ahead;
  bool are_rows;
  bool are_columns;
};

template <class V>
[[gnu::noinline]] void gather_points(FourierPoint<V>* points, const LanesOfLines<V>& in,
                                     int64_t length) {
  constexpr int width = V::lanes / 2;
  const int64_t step = in.step;
  if (in.are_rows) {
    for (int64_t next = 0; next < length; next += width) {
      const int64_t first = smaller(next, length - width);
      V square[V::lanes];
#pragma GCC unroll 16
      for (int i = 0; i < V::lanes; ++i) {
        square[i] = V::load(in.starts[i] + 2 * first);
        __builtin_prefetch(in.starts[i] + 2 * first + in.ahead, 0, 2);
      }
      transpose(square);
#pragma GCC unroll 8
      for (int i = 0; i < width; ++i) points[first + i] = {square[2 * i], square[2 * i + 1]};
    }
  } else if (in.are_columns) {
    const auto* from = in.starts[0];
    for (int64_t k = 0; k < length; ++k, from += step) {
      const V low = V::load(from);
      const V high = V::load(from + V::lanes);
      points[k] = {low.template shuffled<lane_of_part<0>>(high),
                   low.template shuffled<lane_of_part<1>>(high)};
    }
  } else {
    for (int64_t k = 0; k < length; ++k) {
      for (int lane = 0; lane < V::lanes; ++lane) {
        points[k].re.raw[lane] = in.starts[lane][k * step];
        points[k].im.raw[lane] = in.starts[lane][k * step + 1];
      }
    }
  }
}

/// The inverse transform is the forward one, read backwards from term 0.
template <class V>
[[gnu::noinline, gnu::flatten]] void scatter_terms(const LanesOfLines<V>& out,
                                                   const FourierPoint<V>* points,
                                                   const FourierJob& job) {
  constexpr int width = V::lanes / 2;
  const int64_t length = job.length;
  const int64_t step = out.step;
  const auto term = [points, places = job.places + (job.inverse ? length : 0),
                     direction = job.inverse ? -1 : 1, scale = V(job.scale)](int64_t k) {
    const FourierPoint<V>& point = points[places[k * direction]];
    return FourierPoint<V>{point.re * scale, point.im * scale};
  };
  if (out.are_rows) {
    for (int64_t next = 0; next < length; next += width) {
      const int64_t first = smaller(next, length - width);
      V square[V::lanes];
#pragma GCC unroll 8
      for (int i = 0; i < width; ++i) {
        const FourierPoint<V> point = term(first + i);
        square[2 * i] = point.re;
        square[2 * i + 1] = point.im;
      }
      transpose(square);
#pragma GCC unroll 16
      for (int i = 0; i < V::lanes; ++i) {
        square[i].store(out.starts[i] + 2 * first);
        __builtin_prefetch(out.starts[i] + 2 * first + out.ahead, 1, 2);
      }
    }
  } else if (out.are_columns) {
    auto* to = out.starts[0];
    for (int64_t k = 0; k < length; ++k, to += step) {
      const auto [re, im] = term(k);
      re.template shuffled<zipped_lane<V::lanes, V::lanes, 0>>(im).store(to);
      re.template shuffled<zipped_lane<V::lanes, V::lanes, 1>>(im).store(to + V::lanes);
    }
  } else {
    for (int64_t k = 0; k < length; ++k) {
      const FourierPoint<V> point = term(k);
      for (int lane = 0; lane < V::lanes; ++lane) {
        out.starts[lane][k * step] = point.re.raw[lane];
        out.starts[lane][k * step + 1] = point.im.raw[lane];
      }
    }
  }
}

template <class V>
void transform_lines(const FourierJob& job) {
  auto* points = static_cast<FourierPoint<V>*>(job.work);
  // Columns need whole vectors, so their last one overlaps the one before.
  const bool overlaps = job.in.point_step != 1 && job.count > V::lanes;
  for (int64_t next = 0; next < job.count; next += V::lanes) {
    const int64_t first = overlaps ? smaller(next, job.count - V::lanes) : next;
    gather_points<V>(points, {job.in, first, job.count, job.length}, job.length);
    if (job.length > 1) run_stages(job.stages, points);
    scatter_terms<V>({job.out, first, job.count, job.length}, points, job);
  }
}

// ---- Passes along a line, with each number in two lanes

template <int Part>
constexpr int lane_in_pair(int lane) {
  return lane / 2 * 2 + Part;
}

template <int Lanes>
constexpr int lane_in_reversed_pairs(int lane) {
  return Lanes - 2 - lane / 2 * 2 + lane % 2;
}

/// Multiplying by it conjugates.
template <class V>
V conjugating_signs() {
  return V(1).template shuffled<zipped_lane<V::lanes, V::lanes, 0>>(-1);
}

/// With which a factor's imaginary part enters the two parts of a product.
template <class V>
V sine_signs(bool conjugate) {
  return conjugating_signs<V>() * (conjugate ? 1 : -1);
}

template <class V>
[[gnu::always_inline]] inline V product_of_pairs(V x, V factor, V signs) {
  return x * factor.template shuffled<lane_in_pair<0>>() +
         x.template shuffled<lane_across<1>>() *
             (factor.template shuffled<lane_in_pair<1>>() * signs);
}

template <class V>
void multiply_points(void* out, const void* in, const void* factors, int64_t count,
                     bool conjugate) {
  using T = typename V::Element;
  const V signs = sine_signs<V>(conjugate);
  for_each_vector<V>(2 * count, [=](int64_t i, auto... rest) {
    product_of_pairs(V::load(static_cast<const T*>(in) + i, rest...),
                     V::load(static_cast<const T*>(factors) + i, rest...), signs)
        .store(static_cast<T*>(out) + i, rest...);
  });
}

/// With a as number k, b as the conjugate of number `half - k`, and d as (a - b) times factor k,
/// those two become b + d and the conjugate of a - d.
template <class V>
[[gnu::always_inline]] inline void untangle_points(void* result, const void* input,
                                                   const void* table, int64_t half, bool inverse) {
  using T = typename V::Element;
  constexpr int width = V::lanes / 2;
  T* out = static_cast<T*>(result);
  const T* in = static_cast<const T*>(input);
  const T* factors = static_cast<const T*>(table);

  const T first = in[0];
  const T other = in[inverse ? 2 * half : 1];
  if (inverse) {
    out[0] = first / 2 + other / 2;
    out[1] = first / 2 - other / 2;
  } else {
    out[0] = first + other;
    out[2 * half] = first - other;
    out[1] = out[2 * half + 1] = 0;
  }

  const auto mirrored = [](V v) {
    return v.template shuffled<lane_in_reversed_pairs<V::lanes>>() * conjugating_signs<V>();
  };
  const V signs = sine_signs<V>(inverse);
  int64_t k = 1;
  for (; 2 * k + width - 1 <= half; k += width) {
    const int64_t opposite = half - k - (width - 1);
    const V a = V::load(in + 2 * k);
    const V b = mirrored(V::load(in + 2 * opposite));
    const V d = product_of_pairs(a - b, V::load(factors + 2 * k), signs);
    (b + d).store(out + 2 * k);
    mirrored(a - d).store(out + 2 * opposite);
  }
  for (; 2 * k <= half; ++k) {
    const int64_t opposite = half - k;
    const T a[] = {in[2 * k], in[2 * k + 1]};
    const T b[] = {in[2 * opposite], -in[2 * opposite + 1]};
    const T factor[] = {factors[2 * k], inverse ? -factors[2 * k + 1] : factors[2 * k + 1]};
    const T d[] = {(a[0] - b[0]) * factor[0] - (a[1] - b[1]) * factor[1],
                   (a[0] - b[0]) * factor[1] + (a[1] - b[1]) * factor[0]};
    out[2 * k] = b[0] + d[0];
    out[2 * k + 1] = b[1] + d[1];
    out[2 * opposite] = a[0] - d[0];
    out[2 * opposite + 1] = d[1] - a[1];
  }
}

template <class V>
void untangle_rows(FourierRows out, FourierRows in, int64_t count, const void* factors,
                   int64_t half, bool inverse) {
  for (int64_t row = 0; row < count; ++row) {
    untangle_points<V>(out[row], in[row], factors, half, inverse);
  }
}

template <class V>
constexpr FourierLoops fourier_loops = {transform_lines<V>, multiply_points<V>, untangle_rows<V>};

}  // namespace

void add_fourier_loops(VectorLoops& loops) {
  loops.floats.fourier = &fourier_loops<Vec<float>>;
  loops.doubles.fourier = &fourier_loops<Vec<double>>;
}

}  // namespace retape::cpu_backend::RETAPE_ISA
