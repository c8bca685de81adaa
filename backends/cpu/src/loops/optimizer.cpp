#include "loops/simd/math.h"
#include "loops/simd/vec.h"
#include "loops/tables.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

using update::Method;

/// The first `lanes` elements from `index` on, in each buffer.
template <class T, bool Whole>
struct Elements {
  using V = Vec<T>;
  static constexpr T epsilon = sizeof(T) == 4 ? 0x1p-23 : 0x1p-52;

  V load(int buffer) const {
    return Whole ? V::load(buffers[buffer] + index) : V::load(buffers[buffer] + index, lanes);
  }
  void store(int buffer, V value) const {
    Whole ? value.store(buffers[buffer] + index) : value.store(buffers[buffer] + index, lanes);
  }
  static V sqrt(V x) { return RETAPE_ISA::sqrt(x); }
  static V maximum(V a, V b) { return where((a > b) | isnan(a), a, b); }
  static V choose(typename V::Mask condition, V a, V b) { return where(condition, a, b); }

  T* buffers[update::max_buffers];
  int64_t index;
  int64_t lanes = V::lanes;
};

// The rule and the pointers are copies, which the stores cannot alias, so they stay in registers.
template <class T, Method M>
[[gnu::flatten]] void update_by(T* parameter, const T* grad, T* const* buffers, int64_t count,
                                const update::Rule rule, const update::Factors<double>& factors) {
  using V = Vec<T>;
  const auto f = factors.as<V>();
  T* const first = buffers[0];
  T* const second = buffers[1];
  T* const third = buffers[2];
  for_each_vector<V>(count, [&](int64_t i, auto... rest) {
    const Elements<T, sizeof...(rest) == 0> at = {{first, second, third}, i, rest...};
    update::updated<M>(V::load(parameter + i, rest...), V::load(grad + i, rest...), rule, f, at)
        .store(parameter + i, rest...);
  });
}

template <class T>
void update_any(T* parameter, const T* grad, T* const* buffers, int64_t count,
                const update::Rule& rule, const update::Factors<double>& factors) {
  constexpr decltype(&update_by<T, Method::sgd>) by_method[] = {
      update_by<T, Method::sgd>, update_by<T, Method::adam>, update_by<T, Method::rmsprop>,
      update_by<T, Method::adagrad>, update_by<T, Method::adadelta>};
  const Method instance = rule.method < Method::adadelta ? rule.method : Method::adadelta;
  by_method[static_cast<int>(instance)](parameter, grad, buffers, count, rule, factors);
}

}  // namespace

void add_optimizer_loops(VectorLoops& loops) {
  loops.floats.update = update_any<float>;
  loops.doubles.update = update_any<double>;
}

}  // namespace retape::cpu_backend::RETAPE_ISA
