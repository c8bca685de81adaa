#include "loops/stacks.h"

#include "loops/simd/lanes.h"
#include "loops/simd/math.h"
#include "loops/simd/vec.h"
#include "loops/tables.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

/// One vector's worth of the matrices of an operand.
template <class T>
class LaneOperand {
 public:
  LaneOperand(const StridedStack<T>& stack, int64_t rows, int64_t columns)
      : stack_(stack),
        rows_(rows),
        columns_(columns),
        span_((rows - 1) * stack.row_stride + (columns - 1) * stack.column_stride + 1),
        is_compact_(stack.row_stride >= 0 && stack.column_stride >= 0 && span_ <= rows * columns),
        row_stride_(is_compact_ ? stack.row_stride : columns),
        column_stride_(is_compact_ ? stack.column_stride : 1) {}

  void load(int64_t matrix, int64_t count) {
    if (matrix > 0 && stack_.stack_stride == 0) return;
    const T* first = stack_.first + matrix * stack_.stack_stride;
    if (is_compact_) return load_lanes(elements_, first, stack_.stack_stride, span_, count);
    for (int64_t i = 0; i < rows_; ++i) {
      for (int64_t j = 0; j < columns_; ++j) {
        const T* element = first + i * stack_.row_stride + j * stack_.column_stride;
        Vec<T>& gathered = elements_[i * columns_ + j] = 0;
        for (int64_t lane = 0; lane < count; ++lane) {
          gathered.raw[lane] = element[lane * stack_.stack_stride];
        }
      }
    }
  }

  Vec<T> operator()(int64_t i, int64_t j) const {
    return elements_[i * row_stride_ + j * column_stride_];
  }

 private:
  StridedStack<T> stack_;
  int64_t rows_;
  int64_t columns_;
  int64_t span_;
  bool is_compact_;  ///< then the elements keep the order that they have in memory
  int64_t row_stride_;
  int64_t column_stride_;
  Vec<T> elements_[most_elements_in_lanes];
};

template <class T>
struct Stacks {
  using V = Vec<T>;

  /// Several results of a row go at once, to share loads and to keep independent sums in flight.
  template <int Width>
  static void multiply_part(V* row, const LaneOperand<T>& a, const LaneOperand<T>& b, int64_t i,
                            int64_t j, int64_t depth) {
    V sums[Width] = {};
    for (int64_t k = 0; k < depth; ++k) {
#pragma GCC unroll 4
      for (int w = 0; w < Width; ++w) sums[w] = sums[w] + a(i, k) * b(k, j + w);
    }
#pragma GCC unroll 4
    for (int w = 0; w < Width; ++w) row[j + w] = sums[w];
  }

  static void multiply(const StackProduct<T>& product) {
    const auto [out, left, right, count, rows, columns, depth] = product;
    LaneOperand<T> a(left, rows, depth);
    LaneOperand<T> b(right, depth, columns);
    V results[most_elements_in_lanes];
    const int64_t size = rows * columns;
    for (int64_t matrix = 0; matrix < count; matrix += V::lanes) {
      const int64_t lanes = smaller(V::lanes, count - matrix);
      a.load(matrix, lanes);
      b.load(matrix, lanes);
      for (int64_t i = 0; i < rows; ++i) {
        V* const row = results + i * columns;
        int64_t j = 0;
        for (; j + 4 <= columns; j += 4) multiply_part<4>(row, a, b, i, j, depth);
        for (; j + 2 <= columns; j += 2) multiply_part<2>(row, a, b, i, j, depth);
        if (j < columns) multiply_part<1>(row, a, b, i, j, depth);
      }
      store_lanes(out + matrix * size, size, results, size, lanes);
    }
  }

  /// `factorise(elements, first matrix, lanes)` returns the position at which each lane failed.
  template <class Factorise>
  static StackFailure factorise_each(T* first, int64_t side, int64_t count,
                                     const Factorise& factorise) {
    V a[most_elements_in_lanes];
    const int64_t size = side * side;
    StackFailure failure;
    for (int64_t matrix = 0; matrix < count; matrix += V::lanes) {
      const int64_t lanes = smaller(V::lanes, count - matrix);
      load_lanes(a, first + matrix * size, size, size, lanes);
      const V positions = factorise(a, matrix, lanes);
      store_lanes(first + matrix * size, size, a, size, lanes);
      if (const int lane = (positions != 0).first(); lane < lanes && failure.position == 0) {
        failure = {matrix + lane, static_cast<int64_t>(positions.raw[lane])};
      }
    }
    return failure;
  }

  static StackFailure cholesky(T* first, int64_t n, int64_t count) {
    return factorise_each(first, n, count, [=](V* a, int64_t /*matrix*/, int64_t /*lanes*/) {
      V failure = 0;
      for (int64_t j = 0; j < n; ++j) {
        V* const column = a + j * n;
        const auto remainder = [&](int64_t i) {
          V sum = column[i];
          for (int64_t k = 0; k < j; ++k) sum = minus_product(sum, a[k * n + i], a[k * n + j]);
          return sum;
        };
        const V square = remainder(j);
        failure = where((failure == 0) & ~(square > 0), j + 1, failure);
        const V pivot = sqrt(square);
        for (int64_t i = 0; i < n; ++i) column[i] = i > j ? remainder(i) / pivot : V(0);
        column[j] = pivot;
      }
      return failure;
    });
  }

  /// The row of the first largest element of each lane, from `first` on.
  static V pivot_rows(const V* column, int64_t first, int64_t n) {
    V best = first;
    V largest = abs(column[first]);
    for (int64_t i = first + 1; i < n; ++i) {
      const auto is_larger = abs(column[i]) > largest;
      best = where(is_larger, i, best);
      largest = where(is_larger, abs(column[i]), largest);
    }
    return best;
  }

  static StackFailure lu(T* first, int32_t* pivots, int64_t n, int64_t count) {
    return factorise_each(first, n, count, [=](V* a, int64_t matrix, int64_t lanes) {
      V failure = 0;
      for (int64_t j = 0; j < n; ++j) {
        V* const column = a + j * n;
        const V best = pivot_rows(column, j, n);
        for (int64_t lane = 0; lane < lanes; ++lane) {
          pivots[(matrix + lane) * n + j] = static_cast<int32_t>(best.raw[lane]) + 1;
        }
        swap_rows_in_lanes(a, n, n, j, best);
        // A lane whose pivot is zero has nothing to eliminate, and sits this step out.
        const auto is_zero = column[j] == 0;
        failure = where((failure == 0) & is_zero, j + 1, failure);
        const V pivot = where(is_zero, 1, column[j]);
        for (int64_t i = j + 1; i < n; ++i) column[i] = column[i] / pivot;
        for (V* later = column + n; later < a + n * n; later += n) {
          const V factor = later[j];
          for (int64_t i = j + 1; i < n; ++i) {
            later[i] = where(is_zero, later[i], minus_product(later[i], column[i], factor));
          }
        }
      }
      return failure;
    });
  }

  static constexpr StackLoops<T> loops = {multiply, cholesky, lu};
};

}  // namespace

void add_stack_loops(VectorLoops& loops) {
  loops.floats.stacks = &Stacks<float>::loops;
  loops.doubles.stacks = &Stacks<double>::loops;
}

}  // namespace retape::cpu_backend::RETAPE_ISA
