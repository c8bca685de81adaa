#pragma once

#include <utility>

#include "composition.h"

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

}  // namespace retape::detail
