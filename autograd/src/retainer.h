#pragma once

#include "accumulator.h"
#include "node_hooks.h"

namespace retape::detail {

/// Keeps the gradient of a tensor that is no leaf, through a hook on its node.
class Retainer final : public NodeBase {
 public:
  explicit Retainer(const Tensor& tensor) : accumulator_(make_ref<Accumulator>(tensor, false)) {}

  Accumulator& accumulator() const { return *accumulator_; }

  /// Moves the hook to `edge`. That is needed whenever an in-place op gives the tensor a new node.
  void follow(const Edge& edge) {
    hook_.remove();
    const Shape shape = edge.node->outputs[edge.output].shape();
    if (shape != accumulator_->outputs[0].shape()) accumulator_->reshape(shape);
    const auto keep = [accumulator = accumulator_](const Tensor& grad) {
      Tensor shared = grad;
      accumulator->backward({&shared, 1}, {}, [] { return Tensor(); });
      return Tensor();
    };
    hook_ = NodeHooks::of(*edge.node).add(NodeHooks::Stage::retain, edge.output, keep);
  }

  void destroy() noexcept override {
    hook_.remove();
    delete this;
  }

 private:
  Ref<Accumulator> accumulator_;
  HookHandle hook_;
};

inline Retainer* retainer_of(const TensorImpl& tensor) {
  return static_cast<Retainer*>(tensor.history.retainer.get());
}

}  // namespace retape::detail
