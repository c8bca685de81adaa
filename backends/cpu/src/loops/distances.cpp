// The lanes hold the points of one set, and the coordinates of the other are broadcast to them.
//
// |a - b|^2 = |a|^2 + |b|^2 - 2 a.b takes half the arithmetic of the differences, but cancels for
// points that are close beside their lengths. Those are found, and computed from the differences.

#include "loops/distances.h"

#include "loops/distance_arithmetic.h"
#include "loops/distance_gradients.h"
#include "loops/simd/math.h"
#include "loops/simd/panels.h"
#include "loops/tables.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

double sum_of_lanes(Doubles v) {
  return fold_lanes(v, [](Doubles a, Doubles b) { return a + b; }).first();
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

template <class T>
constexpr DistanceLoops<T> distance_loops = {DistanceTile<T>::run, GradientPanel<T>::run};

}  // namespace

void add_distance_loops(VectorLoops& loops) {
  loops.floats.distances = &distance_loops<float>;
  loops.doubles.distances = &distance_loops<double>;
}

}  // namespace retape::cpu_backend::RETAPE_ISA
