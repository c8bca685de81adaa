#pragma once

#include <utility>

#include "composition.h"
#include "loss/loss_reduction.h"
#include "retape/ops/creation.h"

namespace retape::detail {

/// Wraps a loss as a composition, so that autocast can run all of it in float32. `Loss` has a
/// `name` and the function `compute(input, target, options)`.
template <class Loss, class Options>
struct LossOp {
  static constexpr const char* name = Loss::name;
  static constexpr AutocastRule autocast = AutocastRule::float32;
  Options options;  ///< without its tensors, which are inputs

  Tensor compose(const Tensor& input, const Tensor& target, const Tensor& weight,
                 const Tensor& pos_weight) const {
    Options whole = options;
    if constexpr (requires { whole.weight; }) whole.weight = weight;
    if constexpr (requires { whole.pos_weight; }) whole.pos_weight = pos_weight;
    return Loss::compute(input, target, whole);
  }
};

template <class Loss, class Options>
Tensor call_loss(const Tensor& input, const Tensor& target, Options options) {
  Tensor weight;
  Tensor pos_weight;
  if constexpr (requires { options.weight; }) std::swap(weight, options.weight);
  if constexpr (requires { options.pos_weight; }) std::swap(pos_weight, options.pos_weight);
  return call_composition(LossOp<Loss, Options>{std::move(options)}, input, target, weight,
                          pos_weight);
}

/// As LossOp, for a loss of three tensors whose options hold none.
template <class Loss, class Options>
struct LossOfThreeOp {
  static constexpr const char* name = Loss::name;
  static constexpr AutocastRule autocast = AutocastRule::float32;
  Options options;

  Tensor compose(const Tensor& a, const Tensor& b, const Tensor& c) const {
    return Loss::compute(a, b, c, options);
  }
};

template <class Loss, class Options>
Tensor call_loss(const Tensor& a, const Tensor& b, const Tensor& c, const Options& options) {
  return call_composition(LossOfThreeOp<Loss, Options>{options}, a, b, c);
}

/// The dtype of a loss of operands that promote to `dtype`, and the one that it computes in.
struct LossPrecision {
  explicit LossPrecision(DType dtype) : result(is_inexact(dtype) ? dtype : get_default_dtype()) {}

  Tensor operator()(const Tensor& operand) const { return operand.to(widened(result)); }
  Tensor reduced(const Tensor& losses, Reduction reduction) const {
    return reduce_losses(losses, reduction).to(result);
  }

  DType result;
};

}  // namespace retape::detail
