#pragma once

#include <utility>

#include "pointwise/evaluate.h"
#include "retape/ops/interceptor.h"
#include "retape/ops/registry.h"
#include "retape/pointwise/all.h"
#include "retape/tensor.h"

// Makes an op of a function in the contract's pointwise list.

namespace retape {

/// Completes the pointwise vocabulary for Tensors, where the order arrives as a 0-d tensor.
inline Tensor polygamma(const Tensor& n, const Tensor& x) { return x.polygamma(n.item<int64_t>()); }

inline Tensor below_zero(const Tensor& x) { return x.real() < 0; }

Tensor quick_unless(const Tensor& /*doubt*/, auto /*quick*/, auto careful) { return careful(); }

Tensor unless_tracked(const Tensor& x, const Tensor& mask, auto is_singular) {
  return x.requires_grad() || detail::is_differentiated(x) ? mask & is_singular() : mask;
}

inline Tensor with_slopes_of(const Tensor& value, const Tensor& same) {
  return value.detach() + where(isfinite(same), same - same.detach(), 0);
}

}  // namespace retape

namespace retape::detail {

template <class Part>
Tensor on_tensors(Inputs arguments) {
  return [&]<size_t... I>(std::index_sequence<I...>) {
    return Part::apply(arguments[I]...);
  }(std::make_index_sequence<Part::arguments>());
}

template <class F, size_t... Operand>
consteval PointwiseSpec spec_of(std::index_sequence<Operand...> /*with_derivatives*/) {
  return {.name = F::name,
          .function = pointwise::All::index_of<F>(),
          .operands = F::operands,
          .parameters = F::parameters,
          .domain = F::domain,
          .gives = F::gives,
          .derivatives = sizeof...(Operand),
          .reads = {F::reads[Operand]...},
          .composed = {on_tensors<pointwise::Part<F, 1 + Operand>>...}};
}

template <class F>
inline constexpr PointwiseSpec spec_for =
    spec_of<F>(std::make_index_sequence<pointwise::derivative_count<F>()>());

/// A function whose derivatives read nothing gets no `save`, which halves the size of its nodes.
template <class F>
struct SavesWhatIsRead {};

template <class F>
  requires((spec_for<F>.reads[0] | spec_for<F>.reads[1] | spec_for<F>.reads[2]) != 0)
struct SavesWhatIsRead<F> {
  static void save(Saver& saver) { pointwise_save(spec_for<F>, saver); }
};

template <class F>
struct Pointwise : SavesWhatIsRead<F> {
  static constexpr const PointwiseSpec& spec = spec_for<F>;
  static constexpr const char* name = F::name;
  static constexpr bool mixes_devices = true;
  static constexpr AutocastRule autocast =
      F::wants_float32 ? AutocastRule::float32_off_cpu : AutocastRule::none;
  static constexpr bool no_derivative = spec.derivatives == 0;

  static Tensor forward(Inputs operands) { return pointwise_forward(spec, operands); }
  static void update(Inputs operands) { pointwise_update(spec, operands); }
  static TensorList backward(const Context& context) { return pointwise_backward(spec, context); }
  static TensorList tangent(const TangentContext& t) { return pointwise_tangent(spec, t); }
  static TensorList batch(const BatchContext& b) {
    return pointwise_batch(op_info<Pointwise>, nullptr, spec.operands - spec.parameters, b);
  }
};

template <class F, class... Operands>
Tensor apply(const Operands&... operands) {
  return call(Pointwise<F>(), operands...);
}

template <class F, class... Operands>
const Tensor& apply_in_place(const Tensor& target, const Operands&... others) {
  if constexpr (F::gives == pointwise::Result::boolean) {
    // A comparison has no derivative. Copying its result into the target records a write that gives
    // the old values a gradient of zero.
    if ((target.requires_grad() || ... || others.requires_grad())) {
      return target.copy_(apply<F>(target, others...));
    }
  }
  return call_in_place(Pointwise<F>(), target, others...);
}

/// An op that checks its arguments, or chooses among functions, is written once as a template over
/// these two, and so serves both of its forms.
template <class F>
struct Apply {
  Tensor operator()(const auto&... operands) const { return apply<F>(operands...); }
};

template <class F>
struct ApplyInPlace {
  const Tensor& operator()(const auto&... operands) const { return apply_in_place<F>(operands...); }
};

template <class F, template <class> class Run>
decltype(auto) run_directly(const Tensor& a, const Tensor& b) {
  return Run<F>()(a, b);
}

template <class... Functions>
void add_pointwise(const OpFamily& family, pointwise::List<Functions...> /*list*/) {
  family.add<Pointwise<Functions>...>();
}

}  // namespace retape::detail

/// Defines Tensor::name and Tensor::name_ for a function of one operand.
#define RETAPE_UNARY(name, F)                                                \
  Tensor Tensor::name() const { return detail::apply<pointwise::F>(*this); } \
  const Tensor& Tensor::name##_() const { return detail::apply_in_place<pointwise::F>(*this); }

/// Defines the free function and the method for a function of two operands.
#define RETAPE_BINARY_OUT_OF_PLACE(name, F)                                                       \
  Tensor name(const Operand& a, const Operand& b) { return detail::apply<pointwise::F>(*a, *b); } \
  Tensor Tensor::name(const Operand& other) const { return retape::name(*this, other); }

/// Likewise, and the in-place method too, through the template `by<F, Run>(a, b)`.
#define RETAPE_BINARY_BY(name, by, F)                                                      \
  Tensor name(const Operand& a, const Operand& b) { return by<F, detail::Apply>(*a, *b); } \
  Tensor Tensor::name(const Operand& other) const { return retape::name(*this, other); }   \
  const Tensor& Tensor::name##_(const Operand& other) const {                              \
    return by<F, detail::ApplyInPlace>(*this, *other);                                     \
  }

#define RETAPE_BINARY(name, F) RETAPE_BINARY_BY(name, detail::run_directly, pointwise::F)

/// Likewise, through the template `name_by<Run>(a, b, options)`.
#define RETAPE_BINARY_WITH_OPTIONS(name, Options)                                     \
  Tensor name(const Operand& a, const Operand& b, const Options& options) {           \
    return name##_by<detail::Apply>(*a, *b, options);                                 \
  }                                                                                   \
  Tensor Tensor::name(const Operand& other, const Options& options) const {           \
    return retape::name(*this, other, options);                                       \
  }                                                                                   \
  const Tensor& Tensor::name##_(const Operand& other, const Options& options) const { \
    return name##_by<detail::ApplyInPlace>(*this, *other, options);                   \
  }
