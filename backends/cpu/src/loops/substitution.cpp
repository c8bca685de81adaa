#include "loops/substitution.h"

#include "loops/simd/lanes.h"
#include "loops/simd/tiles.h"
#include "loops/simd/vec.h"
#include "loops/stacks.h"
#include "loops/tables.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

/// A triangle with its rows and columns in the order in which they are solved, so that it is lower.
struct Sweep {
  Sweep(int64_t side, bool upper, bool has_unit_diagonal, bool transposed)
      : unit(has_unit_diagonal),
        direction(upper != transposed ? -1 : 1),
        start(upper != transposed ? side - 1 : 0),
        row_stride(transposed ? side : 1),
        column_stride(transposed ? 1 : side) {}

  int64_t row(int64_t step) const { return start + step * direction; }
  int64_t offset(int64_t i, int64_t j) const {
    return row(i) * row_stride + row(j) * column_stride;
  }

  bool unit;
  int64_t direction;
  int64_t start;
  int64_t row_stride;
  int64_t column_stride;
};

/// Solves by calls of `swap(row)`, which applies a pivot, and of `substitute(sweep)`.
template <class T, class Swap, class Substitute>
void in_sweeps(const Substitution<T>& system, const Swap& swap, const Substitute& substitute) {
  const int64_t n = system.side;
  if (!system.pivots) return substitute(Sweep(n, system.upper, system.unit, system.transposed));
  const bool transposed = system.transposed;
  for (int64_t row = 0; row < n && !transposed; ++row) swap(row);
  for (const bool upper : {transposed, !transposed})
    substitute(Sweep(n, upper, !upper, transposed));
  for (int64_t row = n - 1; row >= 0 && transposed; --row) swap(row);
}

template <class T>
struct Substitutions {
  using V = Vec<T>;
  static constexpr int64_t panel_width = TileProduct<T>::panel_width;

  /// The columns are the inner loop, so that consecutive divisions are independent and can overlap.
  static void substitute_in_lanes(V* b, int64_t columns, const V* a, int64_t n, Sweep sweep) {
    for (int64_t i = 0; i < n; ++i) {
      for (V* x = b; x < b + columns * n; x += n) {
        V sum = x[sweep.row(i)];
        for (int64_t k = 0; k < i; ++k) {
          sum = minus_product(sum, a[sweep.offset(i, k)], x[sweep.row(k)]);
        }
        x[sweep.row(i)] = sweep.unit ? sum : sum / a[sweep.offset(i, i)];
      }
    }
  }

  static void solve_stack(const Substitution<T>& systems, int64_t count) {
    const int64_t n = systems.side;
    const int64_t size = n * systems.columns;
    V a[most_elements_in_lanes];
    V b[most_elements_in_lanes];
    V pivots[longest_side_in_lanes];
    for (int64_t matrix = 0; matrix < count; matrix += V::lanes) {
      const int64_t lanes = smaller(V::lanes, count - matrix);
      for (int64_t row = 0; row < n && systems.pivots; ++row) {
        pivots[row] = 0;
        for (int64_t lane = 0; lane < lanes; ++lane) {
          pivots[row].raw[lane] = static_cast<T>(systems.pivots[(matrix + lane) * n + row] - 1);
        }
      }
      load_lanes(a, systems.a + matrix * n * n, n * n, n * n, lanes);
      load_lanes(b, systems.b + matrix * size, size, size, lanes);
      in_sweeps(
          systems,
          [&](int64_t row) { swap_rows_in_lanes(b, n, systems.columns, row, pivots[row]); },
          [&](const Sweep& sweep) { substitute_in_lanes(b, systems.columns, a, n, sweep); });
      store_lanes(systems.b + matrix * size, size, b, size, lanes);
    }
  }

  /// `panel` holds rows of `vectors` vectors. What the rows solved so far take from the next band
  /// is a matrix product, and only the band's own small triangle is left for substitution.
  static void substitute_in_panel(V* panel, int64_t vectors, const T* a, int64_t n, Sweep sweep) {
    const int64_t width = vectors * V::lanes;
    const auto row = [&](int64_t step) { return panel + sweep.row(step) * vectors; };
    V taken[patch_rows * patch_vectors];
    for (int64_t band = 0; band < n; band += patch_rows) {
      const int64_t rows = smaller(patch_rows, n - band);
      TileProduct<T>{.out = {reinterpret_cast<T*>(taken), width},
                     .a = a + sweep.offset(band, 0),
                     .a_row_stride = sweep.direction * sweep.row_stride,
                     .a_depth_stride = sweep.direction * sweep.column_stride,
                     .b = {reinterpret_cast<const T*>(row(0)), sweep.direction * width},
                     .rows = rows,
                     .columns = width,
                     .depth = band}
          .run();
      for (int64_t i = band; i < band + rows; ++i) {
        for (int64_t v = 0; v < vectors; ++v) {
          V sum = row(i)[v] - taken[(i - band) * vectors + v];
          for (int64_t k = band; k < i; ++k) sum = sum - a[sweep.offset(i, k)] * row(k)[v];
          row(i)[v] = sweep.unit ? sum : sum / a[sweep.offset(i, i)];
        }
      }
    }
  }

  static void solve_panels(const Substitution<T>& system, T* scratch) {
    const int64_t n = system.side;
    V* const panel = reinterpret_cast<V*>(scratch);
    for (int64_t column = 0; column < system.columns; column += panel_width) {
      const int64_t columns = smaller(panel_width, system.columns - column);
      const int64_t vectors = (columns + V::lanes - 1) / V::lanes;
      T* const b = system.b + column * n;
      for (int64_t j = 0; j < columns; j += V::lanes) {
        load_lanes(panel + j / V::lanes, b + j * n, n, n, smaller(V::lanes, columns - j), vectors);
      }
      const auto swap = [&](int64_t row) {
        V* const other = panel + (system.pivots[row] - 1) * vectors;
        for (int64_t v = 0; v < vectors; ++v) {
          const V held = other[v];
          other[v] = panel[row * vectors + v];
          panel[row * vectors + v] = held;
        }
      };
      in_sweeps(system, swap, [&](const Sweep& sweep) {
        substitute_in_panel(panel, vectors, system.a, n, sweep);
      });
      for (int64_t j = 0; j < columns; j += V::lanes) {
        store_lanes(b + j * n, n, panel + j / V::lanes, n, smaller(V::lanes, columns - j), vectors);
      }
    }
  }

  static constexpr SubstitutionLoops<T> loops = {solve_stack, solve_panels, panel_width};
};

}  // namespace

void add_substitution_loops(VectorLoops& loops) {
  loops.floats.substitution = &Substitutions<float>::loops;
  loops.doubles.substitution = &Substitutions<double>::loops;
}

}  // namespace retape::cpu_backend::RETAPE_ISA
