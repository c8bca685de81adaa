// Loops over one row at a time: argmax, softmax and cross-entropy.

#include "loops/rows.h"

#include "loops/simd/math.h"
#include "loops/simd/square.h"
#include "loops/simd/vec.h"
#include "loops/tables.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

/// exp for arguments that are not positive. It omits the handling of overflow, and gives the same
/// results as exp.
Floats exp_of_negative(Floats x) {
  const auto vanishes = x < -103.98F;
  const ExpParts parts(where(vanishes, 0, x));
  const Floats scaled = (1 + parts.fraction) * ExpParts::two_to(parts.power + 64);
  return where(vanishes, 0, scaled * 0x1p-64F);
}
Doubles exp_of_negative(Doubles x) { return exp(x); }

template <class T>
struct Rows {
  using V = Vec<T>;

  /// `v`, with `filler` in the lanes past the end of a row.
  static V padded(V v, V /*filler*/) { return v; }
  static V padded(V v, V filler, int64_t count) { return where(V::below(count), v, filler); }

  static V larger(V a, V b) { return where(b > a, b, a); }
  static V plus(V a, V b) { return a + b; }

  /// The largest `term` of a row, in every lane. NaN is passed over.
  template <class Term>
  static V largest_of(int64_t count, const Term& term) {
    const V lowest = -__builtin_inf();
    V top = lowest;
    int64_t i = 0;
    for (; i + 4 * V::lanes <= count; i += 4 * V::lanes) {
      // Only the outermost `larger` depends on the previous iteration, which keeps the dependency
      // chain short.
      const V other = larger(larger(lowest, term(i)), term(i + V::lanes));
      top = larger(top, larger(larger(other, term(i + 2 * V::lanes)), term(i + 3 * V::lanes)));
    }
    for_each_vector<V>(count - i, [&](int64_t j, auto... rest) {
      top = larger(top, padded(term(i + j, rest...), lowest, rest...));
    });
    return fold_lanes(top, larger);
  }

  static V largest(const T* row, int64_t count) {
    return largest_of(count, [&](int64_t i, auto... rest) { return V::load(row + i, rest...); });
  }

  /// The sum of `term` over a row, in every lane. Blocks keep a long row's rounding error small.
  template <class Term>
  static V sum(int64_t count, const Term& term) {
    constexpr int64_t block = 1024;
    V total = 0;
    for (int64_t start = 0; start < count; start += block) {
      V part = 0;
      for_each_vector<V>(count - start < block ? count - start : block,
                         [&](int64_t i, auto... rest) {
                           part = part + padded(term(start + i, rest...), 0, rest...);
                         });
      total = total + part;
    }
    return fold_lanes(total, plus);
  }

  /// Also prefetches the next row, because memory would otherwise be idle until the search for that
  /// row's maximum.
  static V term_at(const T* row, int64_t count, V top, int64_t i, auto... rest) {
    __builtin_prefetch(row + count + i);
    return exp_of_negative(padded(V::load(row + i, rest...) - top, 0, rest...));
  }

  static V sum_of_exp(const T* row, int64_t count, V top) {
    return sum(count,
               [&](int64_t i, auto... rest) { return term_at(row, count, top, i, rest...); });
  }

  static T log_of(V all_alike) {
    return sizeof(T) == 4 ? __builtin_logf(all_alike.first()) : __builtin_log(all_alike.first());
  }

  static void scaled_softmax(T* out, const T* row, int64_t count, T scale) {
    const V top = largest(row, count);
    // A last, partial vector stays in a register, because loading it just after a partial store
    // would stall.
    V last = 0;
    const V factor = scale / sum(count, [&](int64_t i, auto... rest) {
                       __builtin_prefetch(out + count + i, 1);
                       last = term_at(row, count, top, i, rest...);
                       if constexpr (sizeof...(rest) == 0) last.store(out + i);
                       return last;
                     });
    for_each_vector<V>(count, [&](int64_t i, auto... rest) {
      ((sizeof...(rest) == 0 ? V::load(out + i) : last) * factor).store(out + i, rest...);
    });
  }

  /// The softmax of rows that are shorter than a vector, with a row in each lane. One at a time
  /// they would leave lanes idle, and wait for two folds across them.
  struct ShortRows {
    static bool suits(const RowBlock<T>& rows) { return rows.length < V::lanes; }

    /// Takes as many rows from `row` on as there are lanes, or the rest.
    ShortRows(const RowBlock<T>& rows, int64_t row)
        : count(smaller(V::lanes, rows.count - row)), length(rows.length) {
      for (int64_t i = 0; i < V::lanes; ++i) {
        terms[i] = i < count ? V::load(rows.first + (row + i) * length, length) : 0;
      }
      transpose(terms);
      for (int64_t i = 0; i < length; ++i) top = larger(top, terms[i]);
      for (int64_t i = 0; i < length; ++i) {
        terms[i] = exp_of_negative(terms[i] - top);
        total = total + terms[i];
      }
    }

    void store_scaled(T* out, V scales) {
      const V factors = scales / total;
      for (int64_t i = 0; i < length; ++i) terms[i] = terms[i] * factors;
      transpose(terms);
      for (int64_t i = 0; i < count; ++i) terms[i].store(out + i * length, length);
    }

    int64_t count;
    int64_t length;
    V terms[V::lanes];
    V top = -__builtin_inf();
    V total = 0;
  };

  static void log_softmax(T* out, const T* row, int64_t count) {
    const V top = largest(row, count);
    // Subtracted in two steps, since a large maximum would swallow the logarithm.
    const V log_total = log_of(sum_of_exp(row, count, top));
    for_each_vector<V>(count, [&](int64_t i, auto... rest) {
      (V::load(row + i, rest...) - top - log_total).store(out + i, rest...);
    });
  }

  [[gnu::flatten]] static void softmax(T* out, const RowBlock<T>& rows, bool log) {
    const auto [first, count, length] = rows;
    for (int64_t i = 0; i < count * length; i += length) {
      log ? log_softmax(out + i, first + i, length) : scaled_softmax(out + i, first + i, length, 1);
    }
  }

  template <bool log>
  static void row_backward(T* out, const T* grad, const T* result, int64_t count) {
    const V total = sum(count, [&](int64_t i, auto... rest) {
      const V g = V::load(grad + i, rest...);
      return log ? g : g * V::load(result + i, rest...);
    });
    for_each_vector<V>(count, [&](int64_t i, auto... rest) {
      const V g = V::load(grad + i, rest...);
      const V y = V::load(result + i, rest...);
      __builtin_prefetch(grad + count + i);
      __builtin_prefetch(result + count + i);
      (log ? g - exp(y) * total : y * (g - total)).store(out + i, rest...);
    });
  }

  [[gnu::flatten]] static void softmax_backward(T* out, const T* grad, const RowBlock<T>& results,
                                                bool log) {
    const auto [first, count, length] = results;
    for (int64_t i = 0; i < count * length; i += length) {
      log ? row_backward<true>(out + i, grad + i, first + i, length)
          : row_backward<false>(out + i, grad + i, first + i, length);
    }
  }

  static V smoothing_at(const TargetDistribution<T>& distribution, int64_t i, auto... rest) {
    return distribution.weights
               ? distribution.smoothing * V::load(distribution.weights + i, rest...)
               : V(distribution.smoothing);
  }

  /// `top` is the row's largest element, and `total` its sum of exp(element - top).
  static T row_loss(const T* row, int64_t count, const TargetDistribution<T>& distribution, T top,
                    T total) {
    const T log_total = log_of(total);
    // A class without weight adds nothing, even if its logarithm is infinite.
    const T loss =
        distribution.target_weight == 0
            ? 0
            : distribution.target_weight * (log_total - (row[distribution.target] - top));
    if (distribution.smoothing == 0) return loss;
    const V others = sum(count, [&](int64_t i, auto... rest) {
      const V weight = smoothing_at(distribution, i, rest...);
      return where(weight == 0, 0, weight * (log_total - (V::load(row + i, rest...) - top)));
    });
    return loss + others.first();
  }

  [[gnu::flatten]] static void cross_entropy(T* losses, const RowBlock<T>& rows,
                                             const TargetDistribution<T>* targets) {
    const int64_t length = rows.length;
    T tops[V::lanes];
    T totals[V::lanes];
    for (int64_t i = 0; i < rows.count; ++i) {
      const T* row = rows.first + i * length;
      const int64_t lane = i % V::lanes;
      if (ShortRows::suits(rows) && lane == 0) {
        const ShortRows next(rows, i);
        next.top.store(tops);
        next.total.store(totals);
      } else if (!ShortRows::suits(rows) && targets[i].target >= 0) {
        tops[lane] = largest(row, length).first();
        totals[lane] = sum_of_exp(row, length, tops[lane]).first();
      }
      losses[i] =
          targets[i].target < 0 ? 0 : row_loss(row, length, targets[i], tops[lane], totals[lane]);
    }
  }

  static T total_weight(const TargetDistribution<T>& distribution, int64_t count) {
    if (distribution.smoothing == 0) return distribution.target_weight;
    const auto smoothing = [&](int64_t i, auto... rest) {
      return smoothing_at(distribution, i, rest...);
    };
    return distribution.target_weight + sum(count, smoothing).first();
  }

  /// Turns a row's softmax, times the gradient and the total weight, into its gradient.
  static void subtract_target(T* out, int64_t count, const TargetDistribution<T>& distribution,
                              T grad) {
    for_each_vector<V>(distribution.smoothing != 0 ? count : 0, [&](int64_t i, auto... rest) {
      const V smoothing = smoothing_at(distribution, i, rest...);
      (V::load(out + i, rest...) - grad * smoothing).store(out + i, rest...);
    });
    out[distribution.target] -= grad * distribution.target_weight;
  }

  [[gnu::flatten]] static void cross_entropy_backward(T* out, const RowBlock<T>& rows,
                                                      const TargetDistribution<T>* targets,
                                                      const T* grads) {
    const int64_t length = rows.length;
    for (int64_t start = 0; start < rows.count; start += V::lanes) {
      const int64_t count = smaller(V::lanes, rows.count - start);
      T weights[V::lanes] = {};
      for (int64_t i = 0; i < count; ++i) weights[i] = total_weight(targets[start + i], length);
      if (ShortRows::suits(rows)) {
        const V scales = V::load(grads + start, count) * V::load(weights);
        ShortRows(rows, start).store_scaled(out + start * length, scales);
      }
      for (int64_t i = start; i < start + count; ++i) {
        T* const row = out + i * length;
        if (weights[i - start] == 0) [[unlikely]] {
          // The softmax of a row without weight may be NaN.
          for (int64_t k = 0; k < length; ++k) row[k] = 0;
        } else if (!ShortRows::suits(rows)) {
          scaled_softmax(row, rows.first + i * length, length, grads[i] * weights[i - start]);
        }
        if (targets[i].target >= 0) subtract_target(row, length, targets[i], grads[i]);
      }
    }
  }

  [[gnu::flatten]] static int64_t arg_extreme(const T* row, int64_t count, bool largest) {
    const V sign = largest ? 1 : -1;
    // This sum becomes NaN if the row has a NaN. Infinities of both signs make it NaN too, which
    // only costs an unneeded search.
    V nan_probe = 0;
    const V top = largest_of(count, [&](int64_t i, auto... rest) {
      __builtin_prefetch(row + count + i);
      const V x = V::load(row + i, rest...);
      nan_probe = nan_probe + x;
      return sign * x;
    });
    if (isnan(nan_probe).any()) [[unlikely]] {
      for (int64_t i = 0; i < count; ++i) {
        if (__builtin_isnan(row[i])) return i;
      }
    }
    const V wanted = sign * top;
    int64_t i = 0;
    const auto matches = [&](V x) { return x == wanted; };
    while (i + V::lanes < count && !matches(V::load(row + i)).any()) i += V::lanes;
    return i + matches(V::load(row + i, count - i < V::lanes ? count - i : V::lanes)).first();
  }

  static constexpr RowLoops<T> row_loops = {softmax, softmax_backward, cross_entropy,
                                            cross_entropy_backward};

  static void add_to(FloatLoops<T>& loops) {
    loops.arg_extreme = arg_extreme;
    loops.rows = &row_loops;
  }
};

}  // namespace

void add_row_loops(VectorLoops& loops) {
  Rows<float>::add_to(loops.floats);
  Rows<double>::add_to(loops.doubles);
}

}  // namespace retape::cpu_backend::RETAPE_ISA
