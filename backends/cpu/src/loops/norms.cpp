#include "loops/norms.h"

#include "loops/simd/vec.h"
#include "loops/tables.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

template <class T>
struct Norms {
  using V = Vec<T>;

  /// The two sums of NormSums, one pair in each lane.
  struct Sums {
    V plain = 0;
    V product = 0;

    void add(V a, V deviation) {
      plain = plain + a;
      product = product + a * deviation;
    }
    void add(V a, V deviation, int64_t count) {
      add(where(V::below(count), a, 0), where(V::below(count), deviation, 0));
    }
  };

  template <int Half>
  static constexpr int half_of_each(int lane) {
    constexpr int half = V::lanes / 2;
    return lane / half * V::lanes + Half * half + lane % half;
  }

  /// The two sums are folded side by side, in the halves of one vector.
  static NormSums total(const Sums& even, const Sums& odd) {
    const V plain = even.plain + odd.plain;
    const V product = even.product + odd.product;
    const V both =
        fold_lanes<V, V::lanes / 4>(plain.template shuffled<half_of_each<0>>(product) +
                                        plain.template shuffled<half_of_each<1>>(product),
                                    [](V a, V b) { return a + b; });
    return {both.raw[0], both.raw[V::lanes / 2]};
  }

  /// Calls `add(sums, offset, rest...)` for each vector of the lines.
  template <class Add>
  static NormSums sum_block(int64_t first, int64_t lines, int64_t stride, int64_t length,
                            const Add& add) {
    Sums even;
    Sums odd;
    for (int64_t line = 0; line < lines; ++line, first += stride) {
      int64_t i = 0;
      for (; i + 2 * V::lanes <= length; i += 2 * V::lanes) {
        add(even, first + i);
        add(odd, first + i + V::lanes);
      }
      if (i + V::lanes <= length) add(even, first + i), i += V::lanes;
      if (i < length) add(odd, first + i, length - i);
    }
    return total(even, odd);
  }

  /// As sum_block, but in blocks whose sums are added up in double. That keeps the rounding error
  /// of a large set small.
  template <class Add>
  static NormSums sum(int64_t lines, int64_t stride, int64_t length, const Add& add) {
    constexpr int64_t block = 128 * V::lanes;
    if (lines * (length + V::lanes) <= block) return sum_block(0, lines, stride, length, add);
    NormSums all;
    for (int64_t line = 0; line < lines; ++line) {
      for (int64_t start = 0; start < length; start += block) {
        const int64_t count = length - start < block ? length - start : block;
        const NormSums part = sum_block(line * stride + start, 1, 0, count, add);
        all.plain += part.plain;
        all.product += part.product;
      }
    }
    return all;
  }

  /// Stores `result(i, rest...)` along a line that overlaps no input. The last vector may repeat
  /// some of the one before, which is cheaper than storing part of one.
  template <class Result>
  static void write(T* out, int64_t length, const Result& result) {
    if (length < V::lanes) return result(0, length).store(out, length);
    const int64_t last = length - V::lanes;
    for (int64_t i = 0; i < last; i += V::lanes) result(i).store(out + i);
    result(last).store(out + last);
  }

  static NormSums sum_deviations(const MatrixLines<T>& x, V unit, V centre) {
    return sum(x.count, x.stride, x.length, [&](Sums& sums, int64_t i, auto... rest) {
      const V deviation = V::load(x.first + i, rest...) * unit - centre;
      sums.add(deviation, deviation, rest...);
    });
  }

  static NormSums sum_gradients(const MatrixLines<T>& x, const T* grad, V unit, V centre) {
    return sum(x.count, x.stride, x.length, [&](Sums& sums, int64_t i, auto... rest) {
      sums.add(V::load(grad + i, rest...), V::load(x.first + i, rest...) * unit - centre, rest...);
    });
  }

  [[gnu::flatten]] static void sum_lines(NormSums* sums, int64_t sets, const MatrixLines<T>& first,
                                         const T* grad, const NormCoefficients<T>& with) {
    MatrixLines<T> x = first;
    for (int64_t set = 0; set < sets; ++set, x.first += x.length) {
      sums[set] = grad ? sum_gradients(x, grad + set * x.length, with.unit[set], with.centre[set])
                       : sum_deviations(x, with.unit[set], with.centre[set]);
    }
  }

  [[gnu::flatten]] static void map_lines(T* out, const MatrixLines<T>& lines, const T* grad,
                                         const NormCoefficients<T>& coefficients, int64_t step) {
    const MatrixLines<T> x = lines;
    const NormCoefficients<T> with = coefficients;
    for (int64_t line = 0; line < x.count; ++line) {
      const int64_t start = line * x.stride;
      const V unit = with.unit[line * step];
      const V centre = with.centre[line * step];
      const V factor = with.factor[line * step];
      const V offset = with.offset[line * step];
      const auto scaled = [&](int64_t i, auto... rest) {
        return (V::load(x.first + start + i, rest...) * unit - centre) * factor + offset;
      };
      if (!grad) {
        write(out + start, x.length, scaled);
        continue;
      }
      const V grad_factor = with.grad_factor[line * step];
      write(out + start, x.length, [&](int64_t i, auto... rest) {
        return scaled(i, rest...) + V::load(grad + start + i, rest...) * grad_factor;
      });
    }
  }

  [[gnu::flatten]] static void sum_columns(T* plain, T* product, const MatrixLines<T>& x,
                                           const T* grad, const NormCoefficients<T>& with) {
    // Few enough rows for the prefetcher to follow them all, and for the cache to hold their lines.
    constexpr int64_t band = 8;
    for (int64_t top = 0; top < x.count; top += band) {
      const int64_t bottom = x.count - top < band ? x.count : top + band;
      for_each_vector<V>(x.length, [&](int64_t i, auto... rest) {
        const V unit = V::load(with.unit + i, rest...);
        const V middle = V::load(with.centre + i, rest...);
        Sums sums;
        for (int64_t row = top; row < bottom; ++row) {
          const V deviation = V::load(x.first + row * x.stride + i, rest...) * unit - middle;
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
    const auto map = [&](auto has_units) {
      for (int64_t start = 0; start < rows.count * rows.stride; start += rows.stride) {
        write(out + start, rows.length, [&](int64_t i, auto... rest) {
          const auto at = [&](const T* row) { return V::load(row + i, rest...); };
          V scaled = at(rows.first + start);
          if constexpr (decltype(has_units)::value) scaled = scaled * at(with.unit);
          const V result = (scaled - at(with.centre)) * at(with.factor) + at(with.offset);
          return grad ? result + at(grad + start) * at(with.grad_factor) : result;
        });
      }
    };
    // The loop is bound by its loads, so it goes without the units where they are all 1.
    int others = 0;
#pragma omp simd reduction(| : others)
    for (int64_t i = 0; i < rows.length; ++i) others |= with.unit[i] != 1 ? 1 : 0;
    others != 0 ? map(std::true_type()) : map(std::false_type());
  }

  /// Each step is taken for a group of rows before the next, so that the waits for their folds,
  /// divisions and roots overlap. A group stays in the L1 cache.
  static constexpr int64_t largest_group = 16;
  static int64_t group_size(int64_t length) {
    const int64_t fitting = 8192 / sizeof(T) / length;
    return fitting < 1 ? 1 : fitting > largest_group ? largest_group : fitting;
  }

  static void measure_rows(const NormRows<T>& rows, int64_t first, int64_t count, double eps) {
    const auto row_at = [&](int64_t i) {
      return MatrixLines<T>{rows.input + (first + i) * rows.length, 0, 1, rows.length};
    };
    NormSums about_zero[largest_group];
    for (int64_t i = 0; i < count; ++i) about_zero[i] = sum_deviations(row_at(i), 1, 0);
    const auto length = static_cast<double>(rows.length);
    for (int64_t i = 0; i < count; ++i) {
      Moments<T> moments = {};
      const auto settle = [&](NormSums sums) {
        return moments.settle({rows.mean ? sums.plain : 0, sums.product}, length, eps);
      };
      const auto save = [&] {
        if (rows.mean) moments.write_mean(rows.mean[first + i], rows.mean_rest[first + i]);
        rows.inverse_std[first + i] = moments.inverse_std(eps);
      };
      // Saved on its own branch, where the compiler knows the unit and the centre.
      if (settle(about_zero[i])) [[likely]] {
        save();
        continue;
      }
      for (int round = 1; round < Moments<T>::most_rounds; ++round) {
        if (settle(sum_deviations(row_at(i), moments.unit, moments.centre))) break;
      }
      save();
    }
  }

  static ranges::Standardizer<V> standardizer(const NormRows<T>& rows, int64_t row) {
    return {rows.mean ? rows.mean[row] : 0, rows.mean ? rows.mean_rest[row] : 0,
            rows.inverse_std[row]};
  }

  [[gnu::flatten]] static void normalize_rows(T* out, const NormRows<T>& given, const T* bias,
                                              double eps) {
    const NormRows<T> rows = given;
    const int64_t group = group_size(rows.length);
    for (int64_t first = 0; first < rows.count; first += group) {
      const int64_t end = first + group < rows.count ? first + group : rows.count;
      measure_rows(rows, first, end - first, eps);
      for (int64_t row = first; row < end; ++row) {
        const T* x = rows.input + row * rows.length;
        const ranges::Standardizer<V> standard = standardizer(rows, row);
        write(out + row * rows.length, rows.length, [&](int64_t i, auto... rest) {
          __builtin_prefetch(x + group * rows.length + i);
          V result = standard(V::load(x + i, rest...));
          if (rows.weight) result = result * V::load(rows.weight + i, rest...);
          return bias ? result + V::load(bias + i, rest...) : result;
        });
      }
    }
  }

  /// What the backward reads along one row.
  struct Row {
    Row(const NormRows<T>& rows, const T* all_grads, int64_t row)
        : x(rows.input + row * rows.length),
          grad(all_grads + row * rows.length),
          weight(rows.weight),
          standard(standardizer(rows, row)),
          inverse_std(rows.inverse_std[row]) {}

    V normal(int64_t i, auto... rest) const { return standard(V::load(x + i, rest...)); }
    V weighted_grad(int64_t i, auto... rest) const {
      const V g = V::load(grad + i, rest...);
      return weight ? g * V::load(weight + i, rest...) : g;
    }

    const T* x;
    const T* grad;
    const T* weight;
    ranges::Standardizer<V> standard;
    V inverse_std;
  };

  [[gnu::flatten]] static void rows_backward(T* input_grad, T* weight_grad, T* bias_grad,
                                             const T* grad, const NormRows<T>& given) {
    const NormRows<T> rows = given;
    const double share = 1.0 / static_cast<double>(rows.length);
    const int64_t group = group_size(rows.length);
    for (int64_t first = 0; first < rows.count; first += group) {
      const int64_t end = first + group < rows.count ? first + group : rows.count;
      NormSums totals[largest_group];
      for (int64_t r = first; r < end; ++r) {
        const Row row(rows, grad, r);
        totals[r - first] = sum(1, 0, rows.length, [&](Sums& sums, int64_t i, auto... rest) {
          const V g = V::load(row.grad + i, rest...);
          const V normal = row.normal(i, rest...);
          sums.add(row.weighted_grad(i, rest...), normal, rest...);
          if (!weight_grad) return;
          (V::load(weight_grad + i, rest...) + g * normal).store(weight_grad + i, rest...);
          (V::load(bias_grad + i, rest...) + g).store(bias_grad + i, rest...);
        });
      }
      for (int64_t r = first; input_grad && r < end; ++r) {
        const Row row(rows, grad, r);
        const V level = rows.mean ? totals[r - first].plain * share : 0;
        const V slope = totals[r - first].product * share;
        write(input_grad + r * rows.length, rows.length, [&](int64_t i, auto... rest) {
          __builtin_prefetch(row.x + group * rows.length + i);
          __builtin_prefetch(row.grad + group * rows.length + i);
          return (row.weighted_grad(i, rest...) - level - row.normal(i, rest...) * slope) *
                 row.inverse_std;
        });
      }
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
