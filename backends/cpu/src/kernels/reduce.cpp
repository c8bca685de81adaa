// Means and sums of powers are first folded as they are. A result whose total shows that it left
// the range is computed again, one element at a time.

#include <cmath>

#include "kernels/reducer.h"

namespace retape::cpu_backend {
namespace {

constexpr int adding = pointwise::All::index_of<pointwise::Add>();

/// Calls `body(elements, count)` for pieces of what goes into one of a tile's results.
template <class T, class Body>
void for_each_piece(const ReductionPlan& plan, const ReductionTile& tile, int64_t result,
                    const Body& body) {
  constexpr int64_t piece = 256;
  T elements[piece];
  const CastLoop gather =
      cast_loop(sizeof(T) == 4 ? float32 : float64, plan.kept.operands[1].dtype);
  const std::byte* first = tile.in + result * plan.kept.strides[0][1];
  const auto visit = [&](const Cursor& cursor, int64_t count) {
    gather(reinterpret_cast<std::byte*>(elements), sizeof(T), first + cursor.offset(0),
           plan.reduced.strides[0][0], count);
    body(elements, count);
  };
  for_each_run(plan.reduced, 0, plan.reduced.numel, visit, piece);
}

template <class T>
struct MeanStages : PlainStages {
  void finish(void* totals, const ReductionTile& tile) const {
    T* results = static_cast<T*>(totals);
    const auto count = static_cast<T>(plan.reduced.numel);
    T doubt = 0;  // NaN, if a total is not finite
#pragma omp simd reduction(+ : doubt)
    for (int64_t i = 0; i < tile.width; ++i) {
      doubt += results[i] * 0;
      results[i] /= count;
    }
    for (int64_t i = 0; doubt != 0 && i < tile.width; ++i) {
      if (!std::isfinite(results[i])) results[i] = carefully(tile, i);
    }
  }

  double carefully(const ReductionTile& tile, int64_t result) const {
    double total = 0;
    for_each_piece<T>(plan, tile, result, [&](const T* elements, int64_t count) {
      double part = 0;
#pragma omp simd reduction(+ : part)
      for (int64_t i = 0; i < count; ++i) part += elements[i] * ranges::sum_shrinkage;
      total += part;
    });
    return total / static_cast<double>(plan.reduced.numel) / ranges::sum_shrinkage;
  }

  const ReductionPlan& plan;
};

/// Raises numbers that are not negative to one power, with the cheapest loop that does so.
template <class T>
class Raiser {
 public:
  explicit Raiser(double p)
      : loop_(p == 1     ? loop_of<pointwise::Abs>()
              : p == 2   ? loop_of<pointwise::Square>()
              : p == 3   ? loop_of<pointwise::Cube>()
              : p == 0.5 ? loop_of<pointwise::Sqrt>()
              : p == -1  ? loop_of<pointwise::Reciprocal>()
                         : loop_of<pointwise::Pow>()) {
    std::ranges::fill(exponent_, static_cast<T>(p));
  }

  void operator()(void* out, const void* in, int64_t count) const {
    const MapOperand operands[] = {{in, 1}, {exponent_, 0}};
    loop_.run(out, operands, count);
  }

 private:
  template <class F>
  static MapLoop loop_of() {
    return float_loops<T>().functions.map[pointwise::All::index_of<F>()][0];
  }

  MapLoop loop_;
  T exponent_[max_vector_bytes / sizeof(T)];
};

struct ScalarPower {
  double operator()(double size) const { return p == 2 ? size * size : std::pow(size, p); }
  double root(double sum) const { return p == 2 ? std::sqrt(sum) : std::pow(sum, 1 / p); }

  double p;
};

template <class T>
struct PowerStages {
  const void* terms(void* buffer, const void* elements, int64_t count) const {
    const bool needs_size = how.p != 1 && how.p != 2;
    if (needs_size) size(buffer, elements, count);
    power(buffer, needs_size ? buffer : elements, count);
    return buffer;
  }

  void finish(void* totals, const ReductionTile& tile) const {
    T* results = static_cast<T*>(totals);
    const auto divisor = static_cast<T>(how.divisor);
    const auto factor = static_cast<T>(how.factor);
#pragma omp simd
    for (int64_t i = 0; i < tile.width; ++i) {
      results[i] = (ranges::is_moderate(results[i]) ? results[i] : NAN) / divisor;
    }
    if (how.takes_root) root(results, results, tile.width);
    for (int64_t i = 0; i < tile.width; ++i) {
      results[i] = std::isnan(results[i]) ? carefully(tile, i) : results[i] * factor;
    }
  }

  [[gnu::noinline]] T carefully(const ReductionTile& tile, int64_t result) const {
    using Powers = ranges::ScaledPowers<double>;
    const ScalarPower exact{how.p};
    Powers total = {1, 0};
    for_each_piece<T>(plan, tile, result, [&](const T* elements, int64_t count) {
      // Zeros are by far the most common reason to be here.
      T sizes = 0;
#pragma omp simd reduction(+ : sizes)
      for (int64_t i = 0; i < count; ++i) sizes += std::abs(elements[i]);
      if (sizes == 0 && how.p > 0) return;
      Powers part = {1, 0};
      for (int64_t i = 0; i < count; ++i) {
        part = part.plus(Powers::of(std::abs(elements[i]), exact), exact);
      }
      total = total.plus(part, exact);
    });
    return total.result(how, exact);
  }

  const ReductionPlan& plan;
  const ranges::PowerSum& how;
  Raiser<T> size{1};
  Raiser<T> power{how.p};
  Raiser<T> root{1 / how.p};
};

void reduce(int function, const ReductionPlan& plan) {
  Reducer(function, plan, PlainStages()).run();
}

void mean(const ReductionPlan& plan) {
  switch_float(compute_dtype(plan.kept.operands[0].dtype),
               [&]<class T>() { Reducer(adding, plan, MeanStages<T>{{}, plan}).run(); });
}

void power_sum(const ReductionPlan& plan, const ranges::PowerSum& how) {
  switch_float(compute_dtype(plan.kept.operands[0].dtype),
               [&]<class T>() { Reducer(adding, plan, PowerStages<T>{plan, how}).run(); });
}

}  // namespace

void install_reduce() {
  kernels::reduce.set(DeviceType::cpu, reduce);
  kernels::mean.set(DeviceType::cpu, mean);
  kernels::power_sum.set(DeviceType::cpu, power_sum);
}

}  // namespace retape::cpu_backend
