// The lanes hold the points of one set, and the coordinates of the other are broadcast to them.
//
// |a - b|^2 = |a|^2 + |b|^2 - 2 a.b takes half the arithmetic of the differences, but cancels for
// points that are close beside their lengths. Those are found, and computed from the differences.

#include "loops/distances.h"

#include "loops/simd/math.h"
#include "loops/simd/panels.h"
#include "loops/tables.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

using ranges::Metric;

/// Points are close if their distance is below this share of their lengths.
constexpr double closeness = 0x1p-10;

/// With no more coordinates than this, the products would save nothing.
constexpr int64_t few_coordinates = 8;

Doubles::Mask is_moderate(Doubles size) { return (size >= 0x1p-900) & (size <= 0x1p900); }

double sum_of_lanes(Doubles v) {
  return fold_lanes(v, [](Doubles a, Doubles b) { return a + b; }).first();
}

// The divider takes as long for a pair as dozens of its coordinates do. For results of type float32
// the next two refine the processor's estimate by Newton's method instead, to about 50 bits.

template <class T>
Doubles root_for(Doubles x) {
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<T, float>) {
    Doubles inverse = _mm512_maskz_rsqrt14_pd(0xff, x.raw);
    inverse = inverse * (1.5 - x * 0.5 * inverse * inverse);
    const Doubles rough = x * inverse;
    const Doubles root = rough + (x - rough * rough) * (inverse * 0.5);
    // Zero and infinity, which are their own roots, have become NaN.
    return where(isnan(root), x, root);
  }
#endif
  return sqrt(x);
}

/// It may be NaN for a divisor that is zero or infinite.
template <class T>
Doubles quotient_for(Doubles x, Doubles divisor) {
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<T, float>) {
    const Doubles estimate = _mm512_maskz_rcp14_pd(0xff, divisor.raw);
    const Doubles miss = 1 - divisor * estimate;
    return x * (estimate + estimate * miss) * (1 + miss * miss);
  }
#endif
  return x / divisor;
}

template <class T>
class DistanceTile {
 public:
  static void run(StridedRows<T> out, const PointPairs<T>& pairs, double* scratch) {
    DistanceTile tile(pairs, scratch);
    for (int64_t k = 0; k < pairs.width; k += chunk) tile.add_coordinates(k);
    for (int64_t row = 0; row < pairs.rows; ++row) tile.finish(out.first + row * out.stride, row);
  }

 private:
  using V = Doubles;
  /// So many coordinates of a panel stay in the L1 cache.
  static constexpr int64_t chunk = 128;
  /// Rows that are a power of two apart would compete for the cache's sets.
  static constexpr int64_t a_stride = chunk + 8;
  static constexpr int64_t tile_vectors = points_in_tile / V::lanes;
  /// For float64, differences are summed so many at a time, and the errors of adding those parts
  /// are kept behind the sums.
  static constexpr int64_t short_sum = 8;
  static constexpr int64_t to_errors = points_in_tile * tile_vectors;
  static_assert(points_in_tile * (2 * points_in_tile + a_stride) + chunk * panels::width <=
                distance_scratch);

  DistanceTile(const PointPairs<T>& pairs, double* scratch)
      : pairs_(pairs),
        by_products_(pairs.metric == Metric::euclidean_by_products &&
                     pairs.width > few_coordinates),
        rows_(panels::whole_rows(pairs.rows)),
        a_(scratch),
        b_(reinterpret_cast<V*>(a_ + rows_ * a_stride)),
        sums_(b_ + chunk * panels::vectors) {}

  V* sums_at(int64_t row, uint64_t column) const {
    return sums_ + (column / panels::width * rows_ + row) * panels::vectors +
           column % panels::width / V::lanes;
  }

  void add_coordinates(int64_t first) {
    const auto& [a, b, rows, columns, width, metric] = pairs_;
    const int64_t depth = smaller(chunk, width - first);
    panels::widen_rows<T>({a_, a_stride}, {a.first + first, a.stride}, rows, depth);
    panels::widen_rows<double>({a_ + rows * a_stride, a_stride}, {a_, 0}, rows_ - rows, depth);
    for (int64_t row = 0; row < rows && by_products_; ++row) {
      V squares = 0;
      for (int64_t k = 0; k < depth; k += V::lanes) {
        const V x = V::load(a_ + row * a_stride + k);
        squares = squares + x * x;
      }
      a_lengths_[row] = (first == 0 ? 0 : a_lengths_[row]) + sum_of_lanes(squares);
    }
    for (int64_t column = 0; column < columns; column += panels::width) {
      panels::pack(b_, b.first + column * b.stride + first, 1, b.stride, depth,
                   smaller(panels::width, columns - column));
      add_panel(column, depth, first == 0);
    }
  }

  void add_panel(int64_t column, int64_t depth, bool from_zero) {
    const auto fold_part = [&](int64_t k, int64_t count, auto step, auto join) {
      panels::accumulate<a_stride, 1>(
          sums_at(0, column), rows_, a_ + k, count,
          [step, b = b_ + k * panels::vectors](V sum, V x, int64_t at, int64_t /*cell*/) {
            return step(sum, x, b[at]);
          },
          join);
    };
    const auto fold = [&](auto step, auto combine) {
      fold_part(0, depth, step,
                [=](V& sum, V part) { sum = from_zero ? part : combine(sum, part); });
    };
    const auto plus = [](V x, V y) { return x + y; };
    const auto add_up = [&](auto step) {
      if constexpr (std::is_same_v<T, float>) {
        fold(step, plus);
      } else {
        // A float64 result would show the rounding of a long sum.
        for (int64_t k = 0; k < depth; k += short_sum) {
          fold_part(k, smaller(short_sum, depth - k), step,
                    [starts = from_zero && k == 0](V& sum, V part) {
                      V& error = (&sum)[to_errors];
                      if (starts) sum = error = 0;
                      ranges::add_with_error(sum, error, part);
                    });
        }
      }
    };
    if (by_products_) {
      V squares[panels::vectors] = {};
      for (const V* line = b_; line < b_ + depth * panels::vectors; line += panels::vectors) {
#pragma GCC unroll 4
        for (int v = 0; v < panels::vectors; ++v) squares[v] = squares[v] + line[v] * line[v];
      }
      V* const lengths = b_lengths_ + column / V::lanes;
      for (int v = 0; v < panels::vectors; ++v)
        lengths[v] = (from_zero ? 0 : lengths[v]) + squares[v];
      fold([](V sum, V x, V y) { return sum + x * y; }, plus);
    } else if (pairs_.metric == Metric::manhattan) {
      add_up([](V sum, V x, V y) { return sum + abs(x - y); });
    } else if (pairs_.metric == Metric::chebyshev) {
      // As integers, sizes are in their own order, and a NaN is above them all.
      const auto larger = [](V x, V y) {
        return V::from_bits(x.bits() > y.bits() ? x.bits() : y.bits());
      };
      fold([=](V most, V x, V y) { return larger(most, abs(x - y)); }, larger);
    } else {
      add_up([](V sum, V x, V y) { return sum + (x - y) * (x - y); });
    }
  }

  [[gnu::flatten]] void finish(T* out, int64_t row) const {
    const bool takes_root =
        pairs_.metric != Metric::manhattan && pairs_.metric != Metric::chebyshev;
    for_each_vector<V>(pairs_.columns, [&](int64_t column, auto... rest) {
      V sum = *sums_at(row, column);
      if (std::is_same_v<T, double> && !by_products_ && pairs_.metric != Metric::chebyshev) {
        const V error = sums_at(row, column)[to_errors];
        sum = where(isnan(error), sum, sum + error);
      }
      if (!takes_root) return panels::store(out + column, sum, rest...);
      // The squares of float32 differences cannot leave the range.
      V::Mask is_spoilt = {};
      if (by_products_) {
        const V lengths = a_lengths_[row] + b_lengths_[column / V::lanes];
        sum = lengths - 2 * sum;
        is_spoilt = ~(sum > lengths * (closeness * closeness));
      }
      if constexpr (std::is_same_v<T, double>) is_spoilt = is_spoilt | ~is_moderate(sum);
      ((is_spoilt = is_spoilt & V::below(rest)), ...);
      panels::store(out + column, root_for<T>(sum), rest...);
      for (; is_spoilt.any(); is_spoilt = is_spoilt & ~V::below(is_spoilt.first() + 1)) {
        const int64_t other = column + is_spoilt.first();
        out[other] = static_cast<T>(one_distance(row, other));
      }
    });
  }

  [[gnu::noinline]] double one_distance(int64_t row, int64_t column) const {
    const T* const a = pairs_.a.first + row * pairs_.a.stride;
    const T* const b = pairs_.b.first + column * pairs_.b.stride;
    const auto squares_in = [&](double unit) {
      V sum = 0;
      for_each_vector<V>(pairs_.width, [&](int64_t k, auto... rest) {
        const V difference = (panels::load(a + k, rest...) - panels::load(b + k, rest...)) * unit;
        sum = sum + difference * difference;
      });
      return sum_of_lanes(sum);
    };
    const double squares = squares_in(1);
    const double unit = std::is_same_v<T, double> ? ranges::unit_for_squares(squares) : 1;
    return unit == 1 ? __builtin_sqrt(squares) : __builtin_sqrt(squares_in(unit)) / unit;
  }

  V b_lengths_[tile_vectors];  ///< squared, as are the next
  double a_lengths_[points_in_tile];
  const PointPairs<T>& pairs_;
  bool by_products_;
  int64_t rows_;  ///< with those that only fill the last patch
  double* a_;
  V* b_;
  V* sums_;  ///< a panel after another
};

/// Fetches a block of a matrix into the cache, a few of its lines at a time between other work. The
/// lines lie far apart, and are too short for the processor's own prefetcher.
template <class T>
class Prefetcher {
 public:
  /// For a block of `rows` by `columns`, in `turns` calls of `next`.
  Prefetcher(const PairValues<T>& block, int64_t rows, int64_t columns, int64_t turns)
      : line_(block.first) {
    if (columns == 0 || (block.column_stride != 1 && block.row_stride != 1)) return;
    const bool by_rows = block.column_stride == 1;
    stride_ = by_rows ? block.row_stride : block.column_stride;
    length_ = by_rows ? columns : rows;
    left_ = by_rows ? rows : columns;
    share_ = (left_ + turns - 1) / turns;
  }

  void next() {
    for (int64_t n = smaller(share_, left_); n > 0; --n, --left_, line_ += stride_) {
      for (int64_t i = 0; i < length_; i += 64 / sizeof(T)) __builtin_prefetch(line_ + i, 0, 2);
      __builtin_prefetch(line_ + length_ - 1, 0, 2);
    }
  }

 private:
  const T* line_;
  int64_t stride_ = 0;
  int64_t length_ = 0;
  int64_t left_ = 0;
  int64_t share_ = 0;
};

/// The gradient of one panel of the points of `a`, which has a line for each coordinate.
template <class T>
class GradientPanel {
 public:
  static void run(StridedRows<T> out, const PointPairs<T>& pairs, const PairValues<T>& grad,
                  const PairValues<T>& distances, double* scratch) {
    for (int64_t row = 0; row < pairs.rows; row += panels::width) {
      GradientPanel panel(pairs, row, scratch);
      for (int64_t column = 0; column < pairs.columns; column += block) {
        panel.add_points(column, grad, distances);
      }
      panel.finish({out.first + row * out.stride, out.stride});
    }
  }

 private:
  using V = Doubles;
  /// So many points of `b`, a strip of their coordinates and their weights stay in the L1 cache.
  static constexpr int64_t block = 64;
  static constexpr int64_t strip = 32;
  static_assert((2 * coordinates_in_tile + 3 * block) * panels::width + block * strip <=
                distance_scratch);

  GradientPanel(const PointPairs<T>& pairs, int64_t row, double* scratch)
      : pairs_(pairs),
        row_(row),
        lanes_(smaller(panels::width, pairs.rows - row)),
        lines_(panels::whole_rows(pairs.width)),
        by_products_(pairs.metric == Metric::euclidean_by_products &&
                     pairs.width > few_coordinates),
        b_(scratch),
        grads_(reinterpret_cast<V*>(b_ + block * strip)),
        distances_(grads_ + block * panels::vectors),
        weights_(distances_ + block * panels::vectors),
        a_(weights_ + block * panels::vectors),
        sums_(a_ + lines_ * panels::vectors) {
    panels::pack(a_, pairs.a.first + row * pairs.a.stride, 1, pairs.a.stride, pairs.width, lanes_);
    for (int64_t i = 0; i < lines_ * panels::vectors; ++i) {
      if (i >= pairs.width * panels::vectors) a_[i] = 0;
      sums_[i] = 0;
      V& size = sizes_[i % panels::vectors];
      size = where(abs(a_[i]) > size, abs(a_[i]), size);
    }
  }

  void add_points(int64_t column, const PairValues<T>& grad, const PairValues<T>& distances) {
    const int64_t count = smaller(block, pairs_.columns - column);
    const auto pack = [&](V* panel, const PairValues<T>& x) {
      panels::pack(panel, pairs_from(x, column).first, x.column_stride, x.row_stride, count,
                   lanes_);
    };
    const auto add = [&](auto pull) { add_pulls(column, grad, distances, pull); };
    const V* const g = grads_;
    const V* const d = distances_;
    const V* const w = weights_;
    pack(grads_, grad);
    if (pairs_.metric == Metric::manhattan) {
      return add([=](V sum, V x, V y, int64_t at) { return sum + sgn(x - y) * g[at]; });
    }
    pack(distances_, distances);
    if (pairs_.metric == Metric::chebyshev) {
      return add([=](V sum, V x, V y, int64_t at) {
        const V difference =
            std::is_same_v<T, float> ? panels::widened(panels::narrowed(x - y)) : x - y;
        return where(abs(difference) == d[at], sum + sgn(difference) * g[at], sum);
      });
    }
    const Weighing found = weigh(count);
    if (found.leaves_range) {
      add([=](V sum, V x, V y, int64_t at) {
        return where(d[at] == 0, sum, sum + (x - y) / d[at] * g[at]);
      });
    } else if (found.has_close_pair || !by_products_) {
      add([=](V sum, V x, V y, int64_t at) { return sum + (x - y) * w[at]; });
    } else {
      add([=](V sum, V /*x*/, V y, int64_t at) { return sum - y * w[at]; });
      for (int v = 0; v < panels::vectors; ++v) totals_[v] = totals_[v] + found.totals[v];
    }
  }

  /// `pull(sum, coordinate of a, coordinate of b, index of the pair)` adds a term.
  template <class Pull>
  void add_pulls(int64_t column, const PairValues<T>& grad, const PairValues<T>& distances,
                 Pull pull) {
    const auto& [a, b, rows, columns, width, metric] = pairs_;
    const int64_t count = smaller(block, columns - column);
    const int64_t coming = smaller(block, columns - column - count);
    const int64_t next = coming > 0 ? column + block : column;
    const int64_t turns = lines_ / panels::rows_at_once;
    Prefetcher<T> next_grads(pairs_from(grad, next), lanes_, coming, turns);
    Prefetcher<T> next_distances(pairs_from(distances, next), lanes_, coming, turns);
    for (int64_t k = 0; k < width; k += strip) {
      const int64_t length = smaller(strip, width - k);
      panels::widen_rows<T>({b_, strip}, {b.first + column * b.stride + k, b.stride}, count,
                            length);
      const bool is_last = k + strip >= width;
      const int64_t next_k = is_last ? 0 : k + strip;
      Prefetcher<T> next_strip(
          {b.first + (is_last ? next : column) * b.stride + next_k, b.stride, 1},
          is_last ? coming : count, smaller(strip, width - next_k), strip / panels::rows_at_once);
      for (int64_t i = 0; i < length; i += panels::rows_at_once) {
        next_strip.next();
        next_grads.next();
        next_distances.next();
        const int64_t first = (k + i) * panels::vectors;
        panels::accumulate<1, strip>(
            sums_ + first, panels::rows_at_once, b_ + i, count,
            [pull, own = a_ + first](V sum, V y, int64_t at, int64_t cell) {
              return pull(sum, own[cell], y, at);
            },
            [](V& sum, V part) { sum = sum + part; });
      }
    }
  }

  PairValues<T> pairs_from(PairValues<T> x, int64_t column) const {
    x.first += row_ * x.row_stride + column * x.column_stride;
    return x;
  }

  struct Weighing {
    V totals[panels::vectors] = {};
    bool leaves_range = false;
    bool has_close_pair = false;
  };

  /// Divides each gradient by its distance.
  Weighing weigh(int64_t count) {
    Weighing found;
    for (int v = 0; v < panels::vectors; ++v) {
      V::Mask leaves_range = {};
      V nearest = __builtin_inf();
      V total = 0;
      // The stores could otherwise be taken to change these members.
      V* const weights = weights_;
      const V* const grads = grads_;
      const V* const distances = distances_;
      const int64_t end = v * V::lanes < lanes_ ? count * panels::vectors : 0;
      for (int64_t i = v + end; i < count * panels::vectors; i += panels::vectors) weights[i] = 0;
      for (int64_t i = v; i < end; i += panels::vectors) {
        const V distance = where(distances[i] == 0, __builtin_inf(), distances[i]);
        const V weight = where(distances[i] == 0, 0, quotient_for<T>(grads[i], distances[i]));
        if constexpr (std::is_same_v<T, double>) {
          leaves_range =
              leaves_range | ((distances[i] != 0) & (grads[i] != 0) & ~is_moderate(abs(weight)));
        }
        nearest = where(distance < nearest, distance, nearest);
        total = total + weight;
        weights[i] = weight;
      }
      found.totals[v] = total;
      found.leaves_range |= (leaves_range | ~(abs(total) < __builtin_inf())).any();
      found.has_close_pair |= (nearest < sizes_[v] * closeness).any();
    }
    return found;
  }

  [[gnu::flatten]] void finish(StridedRows<T> out) const {
    const auto get = [&](int64_t k, uint64_t lane, auto... /*rest*/) {
      const int64_t i = k * panels::vectors + lane / V::lanes;
      const V total = totals_[lane / V::lanes];
      return where(total == 0, sums_[i], sums_[i] + a_[i] * total);
    };
    const auto put = [&](int64_t lane, int64_t k, V v, auto... rest) {
      panels::store(out.first + lane * out.stride + k, v, rest...);
    };
    for_each_transposed<V>(pairs_.width, lanes_, get, put);
  }

  V sizes_[panels::vectors] = {};   ///< each point's largest coordinate
  V totals_[panels::vectors] = {};  ///< of the weights that went into products
  const PointPairs<T>& pairs_;
  int64_t row_;
  int64_t lanes_;
  int64_t lines_;  ///< with those that only fill the last patch
  bool by_products_;
  double* b_;
  V* grads_;
  V* distances_;
  V* weights_;
  V* a_;
  V* sums_;
};

template <class T>
constexpr DistanceLoops<T> distance_loops = {DistanceTile<T>::run, GradientPanel<T>::run};

}  // namespace

void add_distance_loops(VectorLoops& loops) {
  loops.floats.distances = &distance_loops<float>;
  loops.doubles.distances = &distance_loops<double>;
}

}  // namespace retape::cpu_backend::RETAPE_ISA
