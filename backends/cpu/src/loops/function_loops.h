#pragma once

#include <type_traits>
#include <utility>

#include "loops/simd/vec.h"
#include "loops/tables.h"

// Turns each function of the pointwise list into loops, for a vector type V.

namespace retape::cpu_backend::RETAPE_ISA {

template <class V, class Part, size_t... Operand>
struct Map {
  using T = typename V::Element;
  using Result = decltype(Part::apply((static_cast<void>(Operand), V(0))...));
  static constexpr bool gives_bool = std::is_same_v<Result, typename V::Mask>;

  [[gnu::flatten]] static void run(void* out, const MapOperand* in, int64_t count) {
    auto* results = static_cast<std::conditional_t<gives_bool, bool, T>*>(out);
    const T* next[] = {static_cast<const T*>(in[Operand].data)...};
    const int64_t steps[] = {in[Operand].step * V::lanes...};
    for_each_vector<V>(count, [&](int64_t i, auto... rest) {
      store(Part::apply(load(next[Operand], count, rest...)...), results + i, count, rest...);
      ((next[Operand] += steps[Operand]), ...);
    });
  }

 private:
  // A lone float moves without a mask, which would stall the next op's load of it.
  static V load(const T* in, [[maybe_unused]] int64_t count, auto... rest) {
    if constexpr (sizeof...(rest) > 0 && std::is_floating_point_v<T>) {
      if (count == 1) return V(*in);
    }
    return V::load(in, rest...);
  }

  static void store(Result result, auto* out, [[maybe_unused]] int64_t count, auto... rest) {
    if constexpr (sizeof...(rest) > 0 && std::is_floating_point_v<T> && !gives_bool) {
      if (count == 1) return static_cast<void>(*out = result.first());
    }
    result.store(out, rest...);
  }
};

template <class F, class... Functions>
constexpr bool is_among(pointwise::List<Functions...> /*functions*/) {
  return (std::is_same_v<F, Functions> || ...);
}

/// Runs a loop of whole vectors on the last `count` elements, which fill less than one.
template <class T, class Result, int Operands>
[[gnu::noinline]] void run_padded(decltype(MapLoop::run) run, Result* out, const T* const* in,
                                  int64_t count) {
  using V = Vec<T>;
  alignas(V) T padded[Operands][V::lanes];
  MapOperand operands[Operands];
  for (int i = 0; i < Operands; ++i) {
    where(V::below(count), V::load(in[i], count), V(*in[i])).store(padded[i]);
    operands[i] = {padded[i], 1};
  }
  alignas(V) Result results[V::lanes];
  run(results, operands, V::lanes);
  __builtin_memcpy(out, results, count * sizeof(Result));
}

/// Map has a second copy of its function for the end of a run, which more than doubles its code.
/// This does without, and takes a few nanoseconds longer there.
template <class V, class Part, size_t... Operand>
[[gnu::flatten]] void map_rare(void* out, const MapOperand* in, int64_t count) {
  using T = typename V::Element;
  using Result = std::conditional_t<Map<V, Part, Operand...>::gives_bool, bool, T>;
  auto* results = static_cast<Result*>(out);
  const T* next[] = {static_cast<const T*>(in[Operand].data)...};
  const int64_t steps[] = {in[Operand].step * V::lanes...};
  for (; count >= V::lanes; count -= V::lanes, results += V::lanes) {
    Part::apply(V::load(next[Operand])...).store(results);
    ((next[Operand] += steps[Operand]), ...);
  }
  if (count == 0) return;
  const T* const last[] = {next[Operand]...};
  run_padded<T, Result, sizeof...(Operand)>(map_rare<V, Part, Operand...>, results, last, count);
}

template <class V, class F>
struct Fold {
  using T = typename V::Element;

  static V combine(V a, V b) { return F::value(a, b); }

  [[gnu::flatten]] static void row(void* out, const void* row, int64_t count) {
    const T* in = static_cast<const T*>(row);
    constexpr int64_t lanes = V::lanes;
    if constexpr (lanes > 1) {
      if (count < lanes)
        return fold_lanes(V::load(in, count), combine, count).store(as_result(out), 1);
    }
    V total = V::load(in);
    int64_t i = lanes;
    if (count >= 8 * lanes) {
      // Four chains hide the latency of each step.
      V others[] = {V::load(in + lanes), V::load(in + 2 * lanes), V::load(in + 3 * lanes)};
      for (i = 4 * lanes; i + 4 * lanes <= count; i += 4 * lanes) {
        total = combine(total, V::load(in + i));
        others[0] = combine(others[0], V::load(in + i + lanes));
        others[1] = combine(others[1], V::load(in + i + 2 * lanes));
        others[2] = combine(others[2], V::load(in + i + 3 * lanes));
      }
      total = combine(combine(total, others[0]), combine(others[1], others[2]));
    }
    for (; i + lanes <= count; i += lanes) total = combine(total, V::load(in + i));
    if constexpr (lanes > 1) {
      if (i < count) {
        total = where(V::below(count - i), combine(total, V::load(in + i, count - i)), total);
      }
      *as_result(out) = fold_lanes(total, combine).first();
    } else {
      total.store(as_result(out));
    }
  }

  [[gnu::flatten]] static void columns(void* out, const void* const* rows, int row_count,
                                       int64_t width) {
    const auto fold = [&]<int... K>(int64_t i, auto... rest) {
      const auto load = [&](int row, int k) {
        return V::load(static_cast<const T*>(rows[row]) + i + k * V::lanes, rest...);
      };
      V totals[] = {load(0, K)...};
      for (int row = 1; row < row_count; ++row) {
        ((totals[K] = combine(totals[K], load(row, K))), ...);
      }
      const auto store = [&](V total, int k) {
        total.store(as_result(out) + i + k * V::lanes, rest...);
      };
      (store(totals[K], K), ...);
    };
    // Four chains hide the latency of each step, and read more of a row at a visit.
    int64_t i = 0;
    for (; i + 4 * V::lanes <= width; i += 4 * V::lanes) fold.template operator()<0, 1, 2, 3>(i);
    for_each_vector<V>(
        width - i, [&](int64_t j, auto... rest) { fold.template operator()<0>(i + j, rest...); });
  }

 private:
  static T* as_result(void* out) { return static_cast<T*>(out); }
};

template <class V, class F, int Index>
void add_part(MapLoop* parts) {
  using Part = pointwise::Part<F, Index>;
  if constexpr (Part::has_kernel) {
    [&]<size_t... Operand>(std::index_sequence<Operand...>) {
      parts[Index].gives_bool = Map<V, Part, Operand...>::gives_bool;
      if constexpr (is_among<F>(pointwise::Rare()) &&
                    std::is_floating_point_v<typename V::Element>) {
        parts[Index].run = map_rare<V, Part, Operand...>;
      } else {
        parts[Index].run = Map<V, Part, Operand...>::run;
      }
    }(std::make_index_sequence<Part::arguments>());
  }
}

template <class V, pointwise::Domain Category, class F>
void add_map(FunctionLoops& loops) {
  if constexpr (pointwise::computes_in<F>(Category)) {
    constexpr bool is_exact = (Category & pointwise::exact) != 0;
    [&]<int... Index>(std::integer_sequence<int, Index...>) {
      (add_part<V, F, Index>(loops.map[pointwise::All::index_of<F>()]), ...);
    }(std::make_integer_sequence<int, 1 + (is_exact ? 0 : pointwise::derivative_count<F>())>());
  }
}

template <class V, pointwise::Domain Category, class F>
void add_fold(FunctionLoops& loops) {
  if constexpr (pointwise::computes_in<F>(Category)) {
    loops.fold[pointwise::All::index_of<F>()] = {Fold<V, F>::row, Fold<V, F>::columns};
  }
}

/// These add those of the functions that compute in `Category`, whose vocabulary V must have.
template <class V, pointwise::Domain Category, class... Functions>
void add_maps(FunctionLoops& loops, pointwise::List<Functions...> /*functions*/) {
  (add_map<V, Category, Functions>(loops), ...);
}

template <class V, pointwise::Domain Category, class... Functions>
void add_folds(FunctionLoops& loops, pointwise::List<Functions...> /*functions*/) {
  (add_fold<V, Category, Functions>(loops), ...);
}

template <class V, pointwise::Domain Category>
void add_function_loops(FunctionLoops& loops) {
  add_maps<V, Category>(loops, pointwise::All());
  add_folds<V, Category>(loops, pointwise::Folds());
}

}  // namespace retape::cpu_backend::RETAPE_ISA
