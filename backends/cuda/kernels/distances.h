#pragma once

#include "distance_arguments.h"
#include "grid.h"
#include "retape/ranges/metric.h"
#include "retape/ranges/power_sum.h"

// Distances from the differences, in float64. They are tiled as a matrix product is: a block stages
// a few terms of its operands in shared memory, and each thread keeps a small square of sums.

namespace retape::gpu {

using ranges::Metric;

/// The square of results that a block computes, and one thread's place in it.
template <class T>
struct PairTile {
  static constexpr int side = DistanceArguments::tile;
  static constexpr int spacing = 16;
  static constexpr int held = side / spacing;
  static constexpr int terms = 16;
  static_assert(spacing * spacing == max_threads);

  /// The odd length spreads a column over the banks.
  using Staged = double[terms][side + 1];

  /// Calls `body(tile)` for this block's share of `count` results of `rows` by `columns`.
  template <class Body>
  static void for_each(Int64 count, Int64 rows, Int64 columns, const Body& body) {
    const Int64 down = (rows + side - 1) / side;
    const Int64 across = (columns + side - 1) / side;
    for (Int64 i = blockIdx.x; i < count * down * across; i += gridDim.x) {
      body(PairTile{i / across / down, i / across % down * side, i % across * side, rows, columns});
    }
  }

  /// Calls `body(i, j, y, x)` for this thread's sums (i, j), which lie at (y, x) in the tile.
  template <class Body>
  static void for_each_held(const Body& body) {
#pragma unroll
    for (int n = 0; n < held * held; ++n) {
      const int i = n / held;
      const int j = n % held;
      body(i, j, threadIdx.x / spacing + i * spacing, threadIdx.x % spacing + j * spacing);
    }
  }

  /// Calls `body(term, position)` for this thread's share of a staged operand. Neighbouring threads
  /// get neighbouring terms, or else neighbouring positions, whichever are adjacent in memory.
  template <class Body>
  static void for_each_staged(bool terms_adjoin, const Body& body) {
    for (int n = threadIdx.x; n < terms * side; n += max_threads) {
      terms_adjoin ? body(n % terms, n / terms) : body(n / side, n % side);
    }
  }

  static double read(const GemmArguments::Matrices& m, Int64 matrix, Int64 y, Int64 x) {
    return static_cast<const T*>(
        m.data)[matrix * m.batch_stride + y * m.row_stride + x * m.column_stride];
  }

  bool has(int y, int x) const { return top + y < rows && left + x < columns; }
  void write(void* results, int y, int x, double value) const {
    static_cast<T*>(results)[(number * rows + top + y) * columns + left + x] =
        static_cast<T>(value);
  }

  Int64 number;
  Int64 top;
  Int64 left;
  Int64 rows;
  Int64 columns;
};

template <int DType, int Kind>
struct Distances {
  using Arguments = DistanceArguments;
  using Tile = PairTile<Element<DType>>;
  static constexpr auto metric = static_cast<Metric>(Kind);
  /// A float64 result would show the rounding of a long sum.
  static constexpr bool keeps_errors = sizeof(Element<DType>) == 8 && metric != Metric::chebyshev;

  static double step(double sum, double difference) {
    const double size = ::fabs(difference);
    if (metric == Metric::chebyshev) return size > sum || ::isnan(size) ? size : sum;
    return metric == Metric::manhattan ? sum + size : ::fma(difference, difference, sum);
  }

  __noinline__ static double in_unit(const Arguments& g, Int64 matrix, Int64 row, Int64 column,
                                     double unit) {
    double sum = 0;
    for (Int64 k = 0; k < g.width; ++k) {
      sum =
          step(sum, (Tile::read(g.a, matrix, row, k) - Tile::read(g.b, matrix, column, k)) * unit);
    }
    return ::sqrt(sum) / unit;
  }

  static void run(const Arguments& g) {
    __shared__ typename Tile::Staged a;
    __shared__ typename Tile::Staged b;
    Tile::for_each(g.batch, g.rows, g.columns, [&](const Tile& tile) {
      double sums[Tile::held][Tile::held] = {};
      double errors[Tile::held][Tile::held] = {};
      for (Int64 first = 0; first < g.width; first += Tile::terms) {
        const Int64 count = smaller(Tile::terms, g.width - first);
        Tile::for_each_staged(true, [&](int k, int n) {
          if (k >= count) return;
          a[k][n] = tile.has(n, 0) ? Tile::read(g.a, tile.number, tile.top + n, first + k) : 0;
          b[k][n] = tile.has(0, n) ? Tile::read(g.b, tile.number, tile.left + n, first + k) : 0;
        });
        __syncthreads();
        double parts[Tile::held][Tile::held] = {};
        for (int k = 0; k < count; ++k) {
          Tile::for_each_held([&](int i, int j, int y, int x) {
            parts[i][j] = step(parts[i][j], a[k][y] - b[k][x]);
          });
        }
        Tile::for_each_held([&](int i, int j, int /*y*/, int /*x*/) {
          if constexpr (keeps_errors) {
            ranges::add_with_error(sums[i][j], errors[i][j], parts[i][j]);
          } else {
            sums[i][j] = metric == Metric::chebyshev ? step(sums[i][j], parts[i][j])
                                                     : sums[i][j] + parts[i][j];
          }
        });
        __syncthreads();
      }
      Tile::for_each_held([&](int i, int j, int y, int x) {
        if (!tile.has(y, x)) return;
        double distance = sums[i][j] + (::isnan(errors[i][j]) ? 0 : errors[i][j]);
        if (metric == Metric::euclidean) {
          // The squares of float32 differences cannot leave the range.
          const double unit = sizeof(Element<DType>) == 8 ? ranges::unit_for_squares(distance) : 1;
          distance = unit == 1 ? ::sqrt(distance)
                               : in_unit(g, tile.number, tile.top + y, tile.left + x, unit);
        }
        tile.write(g.result, y, x, distance);
      });
    });
  }
};

/// A tile is some points of `a` by some of their coordinates, and the terms are the points of `b`.
template <int DType, int Kind>
struct DistancesBackward {
  using Arguments = DistanceArguments;
  using T = Element<DType>;
  using Tile = PairTile<T>;
  static constexpr auto metric = static_cast<Metric>(Kind);

  /// A pair's term is `weight * difference / divisor`. The gradient is divided beforehand, which
  /// leaves a divisor of 1, unless that ratio is out of range.
  static void weigh(double& weight, double& divisor) {
    const double ratio = divisor == 0 ? 0 : weight / divisor;
    if (sizeof(T) == 8 && divisor != 0 && weight != 0 && !ranges::is_moderate(::fabs(ratio)))
      return;
    weight = ratio;
    divisor = 1;
  }

  __noinline__ static double quotient(double x, double by) { return x / by; }

  static double pull(double difference, double weight, double distance) {
    if (metric == Metric::euclidean) {
      if (sizeof(T) == 8 && distance != 1) difference = quotient(difference, distance);
      return difference * weight;
    }
    if (metric == Metric::chebyshev && ::fabs(static_cast<T>(difference)) != distance) return 0;
    return (difference > 0 ? 1.0 : difference < 0 ? -1.0 : 0.0) * weight;
  }

  static void run(const Arguments& g) {
    __shared__ typename Tile::Staged b;
    __shared__ typename Tile::Staged weights;
    __shared__ typename Tile::Staged distances;
    const Int64 share = (g.columns + g.pieces - 1) / g.pieces;
    Tile::for_each(g.pieces * g.batch, g.rows, g.width, [&](const Tile& tile) {
      const Int64 matrix = tile.number % g.batch;
      const Int64 begin = tile.number / g.batch * share;
      const Int64 end = smaller(begin + share, g.columns);
      double own[Tile::held][Tile::held];
      double sums[Tile::held][Tile::held] = {};
      Tile::for_each_held([&](int i, int j, int y, int x) {
        own[i][j] = tile.has(y, x) ? Tile::read(g.a, matrix, tile.top + y, tile.left + x) : 0;
      });
      for (Int64 first = begin; first < end; first += Tile::terms) {
        const Int64 count = smaller(Tile::terms, end - first);
        Tile::for_each_staged(false, [&](int k, int x) {
          const bool exists = k < count && tile.has(0, x);
          b[k][x] = exists ? Tile::read(g.b, matrix, first + k, tile.left + x) : 0;
        });
        Tile::for_each_staged(g.distances.column_stride == 1, [&](int k, int y) {
          const bool exists = k < count && tile.has(y, 0);
          weights[k][y] = exists ? Tile::read(g.grad, matrix, tile.top + y, first + k) : 0;
          if (metric == Metric::manhattan) return;
          distances[k][y] = exists ? Tile::read(g.distances, matrix, tile.top + y, first + k) : 0;
          if (metric == Metric::euclidean) weigh(weights[k][y], distances[k][y]);
        });
        __syncthreads();
        for (int k = 0; k < count; ++k) {
          Tile::for_each_held([&](int i, int j, int y, int x) {
            const double distance = metric == Metric::manhattan ? 0 : distances[k][y];
            sums[i][j] += pull(own[i][j] - b[k][x], weights[k][y], distance);
          });
        }
        __syncthreads();
      }
      Tile::for_each_held([&](int i, int j, int y, int x) {
        if (tile.has(y, x)) tile.write(g.result, y, x, sums[i][j]);
      });
    });
  }
};

}  // namespace retape::gpu
