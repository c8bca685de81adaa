#pragma once

#include "retape/autograd/node.h"
#include "retape/autograd/tape.h"
#include "retape/core/fork.h"

namespace retape::detail {

/// The node at a leaf. It holds the leaf's gradient, and does not keep the leaf alive.
class Accumulator final : public autograd::Node, public Pooled {
 public:
  /// With `is_leaf` false, the accumulator only stores the gradient for retain_grad, and is not
  /// part of any tape.
  explicit Accumulator(const Tensor& tensor, bool is_leaf = true);

  std::string_view name() const override { return "accumulate_grad"; }
  TensorList backward(std::span<Tensor> grads, std::span<const bool> wanted,
                      PendingGrad pending) override;
  void destroy() noexcept override { delete this; }
  void disown() noexcept override;

  /// Undefined once the leaf is gone. No other thread may drop its last handle meanwhile.
  Tensor leaf();

  /// Returns false if the leaf is frozen. No interceptor may be active, since it takes a lock.
  bool add(const Tensor& grad);

  Tensor grad();
  void set_grad(Tensor grad);

  GradSlot slot() { return {&mutex_, &grad_}; }

  /// A frozen leaf, one that no longer requires grad, keeps the gradient that it has. A backward
  /// over a tape that was recorded earlier adds nothing to it.
  void set_frozen(bool frozen);

  /// Drops the gradient, and expects another shape from now on.
  void reshape(const Shape& shape);

  static inline std::atomic<uint64_t> made = 0;
  const uint64_t number = made.fetch_add(1, std::memory_order_relaxed);

 private:
  Tensor own_copy(const Tensor& grad) const;

  ObjectMutex mutex_;
  TensorImpl* leaf_;
  Strides strides_;
  Tensor grad_;
  bool frozen_ = false;
};

}  // namespace retape::detail
