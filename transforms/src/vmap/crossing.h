#pragma once

#include <cstdint>

#include "retape/ops/op.h"

// The two ops between a batched tensor and its samples. Each is the other's derivative. The vmap
// that they name carries them out, and to the levels inside it they are ops like any other.

namespace retape::transforms {

struct Crossing {
  static constexpr bool internal = true;
  static constexpr bool linear = true;
  uint64_t level;

  [[noreturn]] static Tensor forward(const Tensor& /*x*/) {
    detail::fail<ValueError>("vmap: this tensor was batched by a call that is over");
  }
};

/// From samples along dim 0 to a batched tensor.
struct Enter : Crossing {
  static constexpr const char* name = "vmap_enter";
  bool is_argument = false;

  TensorList backward(const Context& c) const;
  TensorList batch(const BatchContext& b) const { return call(*this, b.input(0).transpose(0, 1)); }
};

/// From a tensor, batched or not, to a copy of its samples along dim 0.
struct Leave : Crossing {
  static constexpr const char* name = "vmap_leave";

  TensorList backward(const Context& c) const { return call(Enter{{level}}, c.grad()); }
  TensorList batch(const BatchContext& b) const { return call(*this, b.input(0)).transpose(0, 1); }
};

inline TensorList Enter::backward(const Context& c) const {
  RETAPE_CHECK(!is_argument, AutogradError,
               "vmap: a gradient that is taken inside the function cannot reach what its batched "
               "arguments were computed from; use func::grad, or take it outside");
  return call(Leave{{level}}, c.grad());
}

}  // namespace retape::transforms
