#pragma once

#include "loops/distance_arithmetic.h"
#include "loops/distances.h"
#include "loops/simd/panels.h"

// The gradient of distances by the points of one set, which lie in the lanes.

namespace retape::cpu_backend::RETAPE_ISA {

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

}  // namespace retape::cpu_backend::RETAPE_ISA
