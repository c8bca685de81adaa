// The transforms of reverse mode. They use the ordinary tape, from new handles on their inputs, so
// nested ones cannot confuse their gradients.

#include <algorithm>
#include <unordered_set>

#include "aliases.h"
#include "basis.h"
#include "level.h"
#include "retape/autograd/history.h"
#include "retape/autograd/tape.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "retape/tensor.h"

namespace retape::detail {
namespace {

/// Whether a result depends on anything that required grad before node `first_node` and leaf
/// `first_leaf` were made.
bool reaches_older_tape(const Outputs& outputs, uint64_t first_node, uint64_t first_leaf) {
  std::vector<autograd::Node*> pending;
  std::unordered_set<const autograd::Node*> seen;
  const auto visit = [&](const Edge& edge) {
    // A node with one reference can be reached in only one way.
    autograd::Node* node = edge.node.get();
    if (node && (node->use_count() == 1 || seen.insert(node).second)) pending.push_back(node);
  };
  for (const Tensors* list : {&outputs.values, &outputs.aux}) {
    for (const Tensor& result : *list) {
      if (result.defined()) visit(edge_of(result));
    }
  }
  while (!pending.empty()) {
    autograd::Node& node = *pending.back();
    pending.pop_back();
    const Tensor leaf = leaf_of(node);
    if (leaf.defined() ? leaf_number(leaf.impl()) < first_leaf : node.sequence < first_node)
      return true;
    std::ranges::for_each(node.edges, visit);
  }
  return false;
}

/// One recorded call of a function.
class Pullback {
 public:
  Pullback(const char* op, Differentiable function, const Tensors& given) : op_(op) {
    RETAPE_CHECK(!given.empty(), ValueError, "{}: there is no tensor to differentiate by", op);
    const bool is_outer_recording = is_grad_enabled();
    const uint64_t first_node = thread_state.nodes_made + 1;
    const uint64_t first_leaf = leaves_made();
    const Override nested(thread_state.transforms.reverse, thread_state.transforms.reverse + 1);
    const InferenceMode recording(false);
    Tensors arguments;
    std::vector<uint64_t> versions;
    for (const Tensor& x : given) {
      RETAPE_CHECK(
          x.defined() && is_inexact(x.dtype()), DTypeError,
          "{}: input {} must be a floating-point or complex tensor; pass others in another "
          "argument. Of a module, pass the named_parameters and not the state_dict",
          op, inputs_.size());
      const Tensor& start = inputs_.emplace_back(transforms::tracked(x, is_outer_recording));
      edges_.push_back(edge_of(start));
      versions.push_back(start.impl().storage->version());
      // A pass runs no hook on the node at which it stops.
      arguments.push_back(start.index({}));
    }
    recorded_ = function(arguments);
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const Storage& storage = *inputs_[i].impl().storage;
      RETAPE_CHECK(storage.version() == versions[i], AutogradError,
                   "{}: the function has changed its input {} in place, with {}; clone it first",
                   op, i, storage.last_writer());
    }
    for (const Tensor& value : recorded_.values) {
      RETAPE_CHECK(value.defined(), ValueError, "{}: the function returned an undefined tensor",
                   op);
    }
    is_linked_ = is_outer_recording && (transforms::are_tangents_recorded() ||
                                        reaches_older_tape(recorded_, first_node, first_leaf));
  }

  const Tensors& values() const { return recorded_.values; }

  /// What the function returned, with a history only if that leads beyond the inputs.
  Outputs outputs() const {
    Outputs outputs = recorded_;
    for (Tensors* list : {&outputs.values, &outputs.aux}) {
      if (!is_linked_) std::ranges::transform(*list, list->begin(), transforms::off_tape);
    }
    return outputs;
  }

  /// `seeds` has an entry for each value, undefined for those that do not count.
  Tensors pull(const Tensors& seeds, bool is_last) const {
    Tensors roots;
    Tensors steps;
    bool records = is_linked_ || transforms::are_tangents_recorded();
    for (size_t k = 0; k < seeds.size(); ++k) {
      if (!seeds[k].defined() || !values()[k].requires_grad()) continue;
      roots.push_back(values()[k]);
      steps.push_back(seeds[k]);
      records = records || seeds[k].requires_grad();
    }
    records = records && is_grad_enabled();
    // A pass frees only the nodes that lead to the inputs, which are all the function's own.
    Tensors grads = grads_within(roots, steps, edges_, {records, records || !is_last});
    for (size_t i = 0; i < grads.size(); ++i) {
      // The caller may write to a gradient, which a backward may have expanded or given twice.
      if (!grads[i].defined()) {
        grads[i] = zeros_like(inputs_[i]);
      } else if (!is_unshared(grads[i]) || !is_dense(grads[i])) {
        grads[i] = grads[i].clone();
      }
    }
    return grads;
  }

  Tensors operator()(const Tensors& cotangents) const {
    RETAPE_CHECK(cotangents.size() == values().size(), ValueError,
                 "{}: got {} cotangents for {} outputs", op_, cotangents.size(), values().size());
    for (size_t k = 0; k < cotangents.size(); ++k) {
      RETAPE_CHECK(cotangents[k].shape() == values()[k].shape(), ShapeError,
                   "{}: cotangent {} has shape {}, but its output has shape {}", op_, k,
                   cotangents[k].shape(), values()[k].shape());
    }
    return pull(cotangents, false);
  }

 private:
  const char* op_;
  Tensors inputs_;
  std::vector<Edge> edges_;
  Outputs recorded_;
  bool is_linked_ = false;  ///< whether the results can be differentiated further
};

}  // namespace

Derivatives grad_and_value(Differentiable function, const Tensors& inputs) {
  const Pullback pullback("grad", function, inputs);
  const Tensors& values = pullback.values();
  RETAPE_CHECK(values.size() == 1, ValueError,
               "grad: the function must return one tensor, but gave {}; pass the others out as aux",
               values.size());
  RETAPE_CHECK(
      values[0].dim() == 0, ShapeError,
      "grad: the function must return a 0-d tensor, but gave shape {}; sum it, or use jacrev",
      values[0].shape());
  transforms::check_real("grad", "output", values);
  return {pullback.outputs(), pullback.pull({values[0].new_ones({})}, true)};
}

Linearized linearize(Differentiable function, const Tensors& inputs) {
  Pullback pullback("vjp", function, inputs);
  return {pullback.outputs(), std::move(pullback)};
}

// Each output has a pass of its own. Zeros for the others would turn their infinite slopes into
// NaN.
Derivatives jacrev(Differentiable function, const Tensors& inputs,
                   const func::JacobianOptions& options) {
  transforms::check_real("jacrev", "input", inputs);
  RETAPE_CHECK(options.chunk_size.value_or(1) > 0, ValueError,
               "jacrev: chunk_size must be positive, got {}", *options.chunk_size);
  const Pullback pullback("jacrev", function, inputs);
  const Tensors& values = pullback.values();
  transforms::check_real("jacrev", "output", values);
  Derivatives result{pullback.outputs(), {}};
  for (size_t k = 0; k < values.size(); ++k) {
    const auto row = [&](const Tensor& seed) {
      Tensors seeds(values.size());
      seeds[k] = seed;
      return pullback.pull(seeds, false);
    };
    for (const Tensor& block : transforms::jacobian_rows(values[k], row, options.chunk_size)) {
      result.derivatives.push_back(block.contiguous());
    }
  }
  return result;
}

Tensors batched_grads(const Tensors& outputs, const Tensors& inputs,
                      autograd::GradOptions options) {
  const Tensors stacks = std::move(options.grad_outputs);
  RETAPE_CHECK(stacks.size() == outputs.size() && std::ranges::all_of(stacks, &Tensor::defined),
               ValueError, "grad: is_grads_batched needs a stack of gradients for each output");
  options.is_grads_batched = false;
  const auto pass = [&](const Tensors& seeds) {
    options.grad_outputs = seeds;
    return autograd::grad(outputs, inputs, options);
  };
  return vmap(pass, stacks, std::vector<std::optional<int64_t>>(stacks.size(), 0),
              [](size_t) { return std::optional<int64_t>(0); }, func::Randomness::error, {});
}

}  // namespace retape::detail
