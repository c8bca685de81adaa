#include "norm_loops.h"
#include "vector/parts.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

template <class T>
struct Norms {
  using V = Vec<T>;

  /// NormSums in each lane.
  struct Sums {
    V plain = 0;
    V product = 0;

    void add(V a, V deviation) {
      plain = plain + a;
      product = product + a * deviation;
    }
    void add(V a, V deviation, int64_t count) { add(where(V::below(count), a, 0), deviation); }
  };

  static T total(V v) {
    return fold_lanes(v, [](V a, V b) { return a + b; }).first();
  }

  /// Calls `add(sums, offset, rest...)` for each vector of the lines. The sums move to double every
  /// so often, which keeps the rounding error of a large set small.
  template <class Add>
  static NormSums sum(int64_t lines, int64_t stride, int64_t length, const Add& add) {
    constexpr int64_t block = 128 * V::lanes;
    NormSums all;
    Sums even;
    Sums odd;
    int64_t pending = 0;
    const auto flush = [&] {
      all.plain += total(even.plain + odd.plain);
      all.product += total(even.product + odd.product);
      even = odd = {};
      pending = 0;
    };
    for (int64_t line = 0; line < lines; ++line) {
      for (int64_t start = 0; start < length; start += block) {
        if (pending >= block) flush();
        const int64_t count = length - start < block ? length - start : block;
        const int64_t first = line * stride + start;
        int64_t i = 0;
        for (; i + 2 * V::lanes <= count; i += 2 * V::lanes) {
          add(even, first + i);
          add(odd, first + i + V::lanes);
        }
        for_each_vector<V>(count - i,
                           [&](int64_t j, auto... rest) { add(even, first + i + j, rest...); });
        pending += count + V::lanes;
      }
    }
    flush();
    return all;
  }

  static NormSums sum_deviations(const MatrixLines<T>& x, V centre) {
    return sum(x.count, x.stride, x.length, [&](Sums& sums, int64_t i, auto... rest) {
      const V deviation = V::load(x.first + i, rest...) - centre;
      sums.add(deviation, deviation, rest...);
    });
  }

  [[gnu::flatten]] static NormSums sum_lines(const MatrixLines<T>& x, const T* grad, T centre) {
    if (!grad) return sum_deviations(x, centre);
    return sum(x.count, x.stride, x.length, [&](Sums& sums, int64_t i, auto... rest) {
      sums.add(V::load(grad + i, rest...), V::load(x.first + i, rest...) - centre, rest...);
    });
  }

  [[gnu::flatten]] static void map_lines(T* out, const MatrixLines<T>& x, const T* grad,
                                         const NormCoefficients<T>& with) {
    const auto [first, stride, count, length] = x;
    const V centre = *with.centre;
    const V factor = *with.factor;
    const V grad_factor = grad ? *with.grad_factor : 0;
    const V offset = *with.offset;
    for (int64_t start = 0; start < count * stride; start += stride) {
      const T* line = first + start;
      for_each_vector<V>(length, [&](int64_t i, auto... rest) {
        V result = (V::load(line + i, rest...) - centre) * factor + offset;
        if (grad) result = result + V::load(grad + start + i, rest...) * grad_factor;
        result.store(out + start + i, rest...);
      });
    }
  }

  [[gnu::flatten]] static void sum_columns(T* plain, T* product, const MatrixLines<T>& x,
                                           const T* grad, const T* centre) {
    // Few enough rows for the prefetcher to follow them all, and for the cache to hold their lines.
    constexpr int64_t band = 8;
    for (int64_t top = 0; top < x.count; top += band) {
      const int64_t bottom = x.count - top < band ? x.count : top + band;
      for_each_vector<V>(x.length, [&](int64_t i, auto... rest) {
        const V middle = V::load(centre + i, rest...);
        Sums sums;
        for (int64_t row = top; row < bottom; ++row) {
          const V deviation = V::load(x.first + row * x.stride + i, rest...) - middle;
          sums.add(grad ? V::load(grad + row * x.stride + i, rest...) : deviation, deviation);
        }
        (V::load(plain + i, rest...) + sums.plain).store(plain + i, rest...);
        (V::load(product + i, rest...) + sums.product).store(product + i, rest...);
      });
    }
  }

  [[gnu::flatten]] static void map_columns(T* out, const MatrixLines<T>& x, const T* grad,
                                           const NormCoefficients<T>& coefficients) {
    const MatrixLines<T> rows = x;
    const NormCoefficients<T> with = coefficients;
    for (int64_t start = 0; start < rows.count * rows.stride; start += rows.stride) {
      for_each_vector<V>(rows.length, [&](int64_t i, auto... rest) {
        const auto at = [&](const T* row) { return V::load(row + i, rest...); };
        V result = (at(rows.first + start) - at(with.centre)) * at(with.factor) + at(with.offset);
        if (grad) result = result + at(grad + start) * at(with.grad_factor);
        result.store(out + start + i, rest...);
      });
    }
  }

  static void measure_row(const NormRows<T>& rows, int64_t row, double eps) {
    const MatrixLines<T> x{rows.input + row * rows.length, 0, 1, rows.length};
    const auto count = static_cast<double>(rows.length);
    const NormSums about_zero = sum_deviations(x, 0);
    Moments moments({rows.mean ? about_zero.plain : 0, about_zero.product}, count);
    T centre = 0;
    if (rows.mean && !moments.is_accurate()) [[unlikely]] {
      centre = moments.shift;
      moments = Moments(sum_deviations(x, centre), count);
    }
    if (rows.mean) rows.mean[row] = centre + moments.shift;
    rows.inverse_std[row] = moments.inverse_std(eps);
  }

  [[gnu::flatten]] static void normalize_rows(T* out, const NormRows<T>& given, const T* bias,
                                              double eps) {
    const NormRows<T> rows = given;
    // Measuring a row ahead hides the wait for its division and root.
    measure_row(rows, 0, eps);
    for (int64_t row = 0; row < rows.count; ++row, out += rows.length) {
      if (row + 1 < rows.count) measure_row(rows, row + 1, eps);
      const T* x = rows.input + row * rows.length;
      const V mean = rows.mean ? rows.mean[row] : 0;
      const V inverse_std = rows.inverse_std[row];
      for_each_vector<V>(rows.length, [&](int64_t i, auto... rest) {
        V result = (V::load(x + i, rest...) - mean) * inverse_std;
        if (rows.weight) result = result * V::load(rows.weight + i, rest...);
        if (bias) result = result + V::load(bias + i, rest...);
        result.store(out + i, rest...);
      });
    }
  }

  [[gnu::flatten]] static void rows_backward(T* input_grad, T* weight_grad, T* bias_grad,
                                             const T* grad, const NormRows<T>& given) {
    const NormRows<T> rows = given;
    const double share = 1.0 / static_cast<double>(rows.length);
    for (int64_t row = 0; row < rows.count; ++row) {
      const int64_t start = row * rows.length;
      const V mean = rows.mean ? rows.mean[row] : 0;
      const V inverse_std = rows.inverse_std[row];
      const auto normal_at = [&](int64_t i, auto... rest) {
        return (V::load(rows.input + start + i, rest...) - mean) * inverse_std;
      };
      const auto weighted = [&](V g, int64_t i, auto... rest) {
        return rows.weight ? g * V::load(rows.weight + i, rest...) : g;
      };
      const NormSums totals = sum(1, 0, rows.length, [&](Sums& sums, int64_t i, auto... rest) {
        const V g = V::load(grad + start + i, rest...);
        const V normal = normal_at(i, rest...);
        sums.add(weighted(g, i, rest...), normal, rest...);
        if (!weight_grad) return;
        (V::load(weight_grad + i, rest...) + g * normal).store(weight_grad + i, rest...);
        (V::load(bias_grad + i, rest...) + g).store(bias_grad + i, rest...);
      });
      if (!input_grad) continue;
      const V level = rows.mean ? totals.plain * share : 0;
      const V slope = totals.product * share;
      for_each_vector<V>(rows.length, [&](int64_t i, auto... rest) {
        const V g = weighted(V::load(grad + start + i, rest...), i, rest...);
        ((g - level - normal_at(i, rest...) * slope) * inverse_std)
            .store(input_grad + start + i, rest...);
      });
    }
  }

  static constexpr NormLoops<T> loops = {normalize_rows, rows_backward, sum_lines,
                                         map_lines,      sum_columns,   map_columns};
};

}  // namespace

void add_norm_loops(VectorLoops& loops) {
  loops.floats.norms = &Norms<float>::loops;
  loops.doubles.norms = &Norms<double>::loops;
}

}  // namespace retape::cpu_backend::RETAPE_ISA
