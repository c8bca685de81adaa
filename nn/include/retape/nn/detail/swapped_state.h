#pragma once

#include <utility>
#include <vector>

#include "retape/core/api.h"
#include "retape/io/state_dict.h"
#include "retape/nn/module.h"

namespace retape::detail {

/// Tells the lower layers, until the end of the scope, that a module holds borrowed tensors.
class RETAPE_API InFunctionalCall {
 public:
  InFunctionalCall();
  InFunctionalCall(const InFunctionalCall&) = delete;
  InFunctionalCall& operator=(const InFunctionalCall&) = delete;
  ~InFunctionalCall();
};

/// Until the end of the scope, a module holds the tensors of `state` in the place of its own.
class RETAPE_API SwappedState {
 public:
  SwappedState(const nn::Module& module, const StateDict& state);
  SwappedState(const SwappedState&) = delete;
  SwappedState& operator=(const SwappedState&) = delete;
  ~SwappedState();

 private:
  std::vector<std::pair<Tensor*, Tensor>> originals_;
  InFunctionalCall scope_;
};

}  // namespace retape::detail
