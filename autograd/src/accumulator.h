#pragma once

#include <mutex>

#include "retape/autograd/node.h"

namespace retape::detail {

/// The node at a leaf. It holds the leaf's gradient, so it needs no pointer back to the leaf.
class Accumulator final : public autograd::Node, public Pooled {
 public:
  explicit Accumulator(const Tensor& leaf);

  std::string_view name() const override { return "accumulate_grad"; }
  TensorList backward(std::span<Tensor> grads, std::span<const bool> wanted) override;
  void destroy() noexcept override { delete this; }
  void disown() noexcept override;

  Tensor grad();
  void set_grad(Tensor grad);

  /// A frozen leaf keeps its gradient, and passes over older tapes add nothing to it.
  void set_frozen(bool frozen);

 private:
  Tensor own_copy(const Tensor& grad) const;

  std::mutex mutex_;
  Strides strides_;
  Tensor grad_;
  bool frozen_ = false;
};

}  // namespace retape::detail
