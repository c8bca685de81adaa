#pragma once

#include <utility>

#include "pointwise/evaluate.h"
#include "retape/ops/registry.h"
#include "retape/pointwise/all.h"
#include "retape/tensor.h"

// Makes an op of a function in the contract's pointwise list.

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
struct Pointwise {
  static constexpr PointwiseSpec spec =
      spec_of<F>(std::make_index_sequence<pointwise::derivative_count<F>()>());
  static constexpr const char* name = F::name;
  static constexpr bool mixes_devices = true;
  static constexpr bool no_derivative = spec.derivatives == 0;

  static Tensor forward(Inputs operands) { return pointwise_forward(spec, operands); }
  static void update(Inputs operands) { pointwise_update(spec, operands); }
  static void save(Saver& saver) { pointwise_save(spec, saver); }
  static TensorList backward(const Context& context) { return pointwise_backward(spec, context); }
};

template <class F, class... Operands>
Tensor apply(const Operands&... operands) {
  return call(Pointwise<F>(), operands...);
}

template <class F, class... Operands>
const Tensor& apply_in_place(const Tensor& target, const Operands&... others) {
  if constexpr (F::gives == pointwise::Result::boolean) {
    // The result is a constant, and writing it as one gives the old values their zero gradient.
    if ((target.requires_grad() || ... || others.requires_grad())) {
      return target.copy_(apply<F>(target, others...));
    }
  }
  return call_in_place(Pointwise<F>(), target, others...);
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

/// Likewise for two operands, with the free function too.
#define RETAPE_BINARY(name, F)                                                                    \
  Tensor name(const Operand& a, const Operand& b) { return detail::apply<pointwise::F>(*a, *b); } \
  Tensor Tensor::name(const Operand& other) const { return retape::name(*this, other); }          \
  const Tensor& Tensor::name##_(const Operand& other) const {                                     \
    return detail::apply_in_place<pointwise::F>(*this, *other);                                   \
  }
