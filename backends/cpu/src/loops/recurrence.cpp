#include "loops/recurrence.h"

#include "loops/simd/math.h"
#include "loops/simd/square.h"
#include "loops/simd/tiles.h"
#include "loops/tables.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

/// A vector of hidden units. The last of a row may have only `count` lanes.
template <recurrence::Cell C, class T, bool IsWhole>
struct UnitVector : recurrence::Unit<C, T> {
  using V = Vec<T>;

  V load(recurrence::Buffer buffer, int gate = 0) const {
    const T* from = this->address(buffer, gate);
    return IsWhole ? V::load(from) : V::load(from, count);
  }
  void store(recurrence::Buffer buffer, V value, int gate = 0) const {
    T* to = this->address(buffer, gate);
    IsWhole ? value.store(to) : value.store(to, count);
  }
  static V sigmoid(V x) { return pointwise::Sigmoid::value(x); }
  static V relu(V x) { return pointwise::Relu::value(x); }

  int64_t count = V::lanes;
};

template <recurrence::Cell C, class T, bool IsForward>
[[gnu::flatten]] void run_cells(const recurrence::Step& given, const UnitBlock& units) {
  // No store can change these copies, so they stay in registers.
  const recurrence::Step step = given;
  const UnitBlock block = units;
  for (int64_t row = 0; row < block.samples; ++row) {
    for_each_vector<Vec<T>>(block.units, [&](int64_t unit, auto... rest) {
      const UnitVector<C, T, sizeof...(rest) == 0> at{
          {step, block.first_sample + row, block.first_unit + unit}, rest...};
      if constexpr (IsForward) {
        recurrence::forward<C>(at);
      } else {
        recurrence::backward<C>(at);
      }
    });
  }
}

/// A packed weight is a run of panels, each with all rows of as many columns as a patch has.
template <class T>
int64_t panel_stride(int64_t columns_left) {
  constexpr int64_t lanes = Vec<T>::lanes;
  return smaller(TileProduct<T>::panel_width, (columns_left + lanes - 1) / lanes * lanes);
}

template <class T>
[[gnu::flatten]] void pack_weight(const MatrixProduct<T>& product, T* packed) {
  using V = Vec<T>;
  const StridedMatrix<T> b = product.b;
  const int64_t depth = product.depth;
  for (int64_t first = 0; first < product.columns; first += TileProduct<T>::panel_width) {
    const int64_t stride = panel_stride<T>(product.columns - first);
    const int64_t columns = smaller(stride, product.columns - first);
    const T* const from = b.first + first * b.column_stride;
    const auto store = [=](int64_t k, int64_t column, V v, auto... /*rest*/) {
      v.store(packed + first * depth + k * stride + column);
    };
    if (b.column_stride != 1) {
      const auto load = [=](int64_t column, int64_t k, auto... rest) {
        return V::load(from + column * b.column_stride + k, rest...);
      };
      for_each_transposed<V>(columns, depth, load, store);
      continue;
    }
    for (int64_t k = 0; k < depth; ++k) {
      for_each_vector<V>(columns, [&](int64_t column, auto... rest) {
        store(k, column, V::load(from + k * b.row_stride + column, rest...));
      });
    }
  }
}

template <class T>
void multiply_packed(const MatrixProduct<T>& product, const T* packed, bool from_last,
                     Prefetch& prefetch) {
  constexpr int64_t width = TileProduct<T>::panel_width;
  // So many rows of a panel stay in the L1 cache while the bands of `a` pass.
  constexpr int64_t most_rows = 160;
  const auto& [out, a, b, addend, rows, columns, depth] = product;
  const int64_t parts = (depth + most_rows - 1) / most_rows;
  const int64_t part = (depth + parts - 1) / parts;
  const int64_t panels = (columns + width - 1) / width;
  for (int64_t panel = 0; panel < panels; ++panel) {
    const int64_t first = (from_last ? panels - 1 - panel : panel) * width;
    const int64_t stride = panel_stride<T>(columns - first);
    const StridedRows<const T> so_far{out.first + first, out.stride};
    const StridedRows<const T> at_start{addend.first ? addend.first + first : nullptr,
                                        addend.stride};
    for (int64_t k = 0; k < depth; k += part) {
      TileProduct<T, false, true>{.out = {out.first + first, out.stride},
                                  .a = a.first + k,
                                  .a_row_stride = a.row_stride,
                                  .a_depth_stride = 1,
                                  .b = {packed + first * depth + k * stride, stride},
                                  .rows = rows,
                                  .columns = smaller(width, columns - first),
                                  .depth = smaller(part, depth - k),
                                  .addend = k > 0 ? so_far : at_start,
                                  .prefetch = &prefetch}
          .run();
    }
  }
}

template <class T, int... Cell>
constexpr RecurrenceLoops<T> recurrence_loops = {{run_cells<recurrence::Cell{Cell}, T, true>...},
                                                 {run_cells<recurrence::Cell{Cell}, T, false>...},
                                                 pack_weight<T>,
                                                 multiply_packed<T>};

}  // namespace

void add_recurrence_loops(VectorLoops& loops) {
  static_assert(recurrence::cell_count == 4);
  loops.floats.recurrence = &recurrence_loops<float, 0, 1, 2, 3>;
  loops.doubles.recurrence = &recurrence_loops<double, 0, 1, 2, 3>;
}

}  // namespace retape::cpu_backend::RETAPE_ISA
