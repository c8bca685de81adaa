#pragma once

#include <optional>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

namespace retape::autograd {

struct GradOptions {
  /// One for each output; an output with one element may go without.
  std::vector<Tensor> grad_outputs = {};
  std::optional<bool> retain_graph = {};  ///< as create_graph if not given
  bool create_graph = false;
  bool allow_unused = false;  ///< gives an undefined tensor for an input the outputs do not use
  bool materialize_grads = false;  ///< gives zeros for such an input
  /// Each of `grad_outputs` is a stack of gradients along dim 0, and so is each result. They all
  /// take one backward pass, under vmap.
  bool is_grads_batched = false;
};

/// Tensor::backward from several tensors in one pass. `grad_tensors` is as `grad_outputs` above.
RETAPE_API void backward(const std::vector<Tensor>& tensors,
                         const std::vector<Tensor>& grad_tensors = {},
                         const BackwardOptions& options = {});

/// The gradients of `outputs` with respect to `inputs`. No tensor's grad() changes, and only the
/// nodes that lead to an input run.
RETAPE_API std::vector<Tensor> grad(const std::vector<Tensor>& outputs,
                                    const std::vector<Tensor>& inputs,
                                    const GradOptions& options = {});

}  // namespace retape::autograd
