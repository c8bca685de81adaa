#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "retape/autograd/list_function.h"
#include "retape/core/api.h"
#include "retape/core/callback.h"
#include "retape/func/options.h"

// The transforms on flat lists of tensors. The templates of rt::func and the Python package only
// take their containers apart for these, and put them together again.

namespace retape::detail {

/// `out_dim` is asked about each result, once the function has returned.
RETAPE_API Tensors vmap(ListFunction function, Tensors inputs,
                        const std::vector<std::optional<int64_t>>& in_dims,
                        FunctionRef<std::optional<int64_t>(size_t)> out_dim,
                        func::Randomness randomness, std::optional<int64_t> chunk_size);

struct Outputs {
  Tensors values;
  Tensors aux = {};
};

using Differentiable = FunctionRef<Outputs(const Tensors&)>;

struct Derivatives {
  Outputs outputs;
  /// Gradients for each input, tangents for each value, or for each value the blocks of all inputs.
  Tensors derivatives;
};

struct Linearized {
  Outputs outputs;
  Callback<Tensors(const Tensors&)> pullback;
};

RETAPE_API Derivatives grad_and_value(Differentiable function, const Tensors& inputs);
RETAPE_API Linearized linearize(Differentiable function, const Tensors& inputs);
RETAPE_API Derivatives push_forward(Differentiable function, const Tensors& primals,
                                    const Tensors& tangents, bool strict = false);
/// The tangent of each output, or an undefined tensor. The inputs require grad, and what the tape
/// treats as a constant is one here too.
Tensors tangents_on_tape(ListFunction function, const Tensors& inputs, const Tensors& tangents);
RETAPE_API Derivatives jacrev(Differentiable function, const Tensors& inputs,
                              const func::JacobianOptions& options);
RETAPE_API Derivatives jacfwd(Differentiable function, const Tensors& inputs,
                              const func::JacobianOptions& options);

}  // namespace retape::detail
