#include "retape/diagnostics/anomaly.h"

#include <optional>

#include "call_stack.h"
#include "retape/autograd/history.h"
#include "retape/core/annex.h"
#include "retape/ops/interceptor.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using autograd::Node;
using detail::Ref;

/// Where the program called an op.
struct Origin final : detail::Shared {
  std::string description;
  std::optional<detail::CallStack> stack;
};

std::string whereabouts(const Node& node) {
  if (!node.origin) {
    return "\nIts forward ran outside anomaly mode or inside another op's backward, so its place "
           "is "
           "unknown.";
  }
  const auto& origin = static_cast<const Origin&>(*node.origin);
  return "\nIts forward was called from:" +
         (origin.stack ? origin.stack->text() : origin.description);
}

/// The node of the op that has just made or written `result`, if it was recorded.
Node* node_of(const Tensor& result, const OpInfo& op) {
  if (!result.defined() || !result.requires_grad()) return nullptr;
  Node* node = detail::edge_of(result).node.get();
  // After a write through a view, the op is behind the root's new node.
  const detail::TensorImpl* root = detail::tracked_root(result.impl());
  if (root && !op.returns_views && root->history.node) {
    const auto& edges = static_cast<const Node&>(*root->history.node).edges;
    node = edges.size() == 2 ? edges[1].node.get() : nullptr;
  }
  return node && node->name() == op.name ? node : nullptr;
}

bool has_nan(const Tensor& tensor) {
  return tensor.defined() && detail::in_all_samples(tensor).detach().isnan().any().item<bool>();
}

class Detector final : public detail::Shared, public Interceptor {
 public:
  explicit Detector(AnomalyOptions options) : options_(std::move(options)) {}

  TensorList forward(const OpCall& call) override {
    TensorList results = call.run(call.inputs);
    if (!is_grad_enabled()) return results;
    for (const Tensor& result : results) {
      Node* node = node_of(result, call.op);
      if (node && !node->origin) node->origin = here();
    }
    return results;
  }

  TensorList backward(const OpInfo& op, const Context& context,
                      FunctionRef<TensorList()> run) override {
    // Checked before the backward runs, because that may overwrite the gradient that it is given.
    const bool inherits = options_.check_nan && was_given_nan(context);
    TensorList grads;
    try {
      grads = run();
    } catch (const AutogradError& error) {
      throw AutogradError(error.what() + whereabouts(context.node()));
    }
    for (int64_t i = 0; options_.check_nan && i < grads.size(); ++i) {
      RETAPE_CHECK(!context.wants(i) || !has_nan(grads[i]), AutogradError,
                   "{}: its backward {} NaN in the gradient of input {}.{}", op.name,
                   inherits ? "was given NaN by a seed, a hook or inf - inf, and left" : "made", i,
                   whereabouts(context.node()));
    }
    return grads;
  }

 private:
  Ref<Shared> here() const {
    auto origin = detail::make_ref<Origin>();
    if (options_.describe_caller) {
      origin->description = "\n" + options_.describe_caller();
    } else {
      origin->stack.emplace();
    }
    return Ref<Shared>::adopt(origin.leak());
  }

  static bool was_given_nan(const Context& context) {
    for (int64_t k = 0; k < context.output_count(); ++k) {
      if (context.has_grad(k) && has_nan(context.grad(k))) return true;
    }
    return false;
  }

  AnomalyOptions options_;
  InterceptorScope scope_{*this};
};

}  // namespace

DetectAnomaly::DetectAnomaly(const AnomalyOptions& options)
    : scope_(Ref<detail::Shared>::adopt(new Detector(options))) {}

DetectAnomaly::~DetectAnomaly() = default;

}  // namespace retape
