#pragma once

#include "retape/nn/module.h"

namespace retape::detail {

// The formatter takes RETAPE_API for the name of a class template that has no base.
// clang-format off
/// Makes a built-in module callable whose forward takes a tensor and an optional second argument.
/// The type of that argument is named so that a call can give it in braces.
template <class Self, class Second>
class RETAPE_API WithCall {  // NOLINT(bugprone-crtp-constructor-accessibility)
 public:
  /// Runs `forward`. Throws ValueError for a derived type that is not a Model, since its own
  /// `forward` would be passed over.
  auto operator()(const Tensor& input, const Second& second = {}) const {
    const Self& self = static_cast<const Self&>(*this);
    check_callable(self);
    return self.forward(input, second);
  }
};

/// The same for a forward that takes two tensors and its options.
template <class Self, class Options>
class RETAPE_API WithPairCall {  // NOLINT(bugprone-crtp-constructor-accessibility)
 public:
  /// Runs `forward`, as WithCall does.
  Tensor operator()(const Tensor& first, const Tensor& second, const Options& options = {}) const {
    const Self& self = static_cast<const Self&>(*this);
    check_callable(self);
    return self.forward(first, second, options);
  }
};
// clang-format on

}  // namespace retape::detail
