#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "retape/core/api.h"
#include "retape/core/callback.h"
#include "retape/core/tensor.h"

namespace retape {

/// A handle with which a hook can be removed. Destroying the handle does not remove the hook.
class RETAPE_API HookHandle {
 public:
  HookHandle() = default;
  HookHandle(detail::Ref<detail::Shared> hooks, uint64_t id) : hooks_(std::move(hooks)), id_(id) {}

  /// Does nothing the second time. A hook may remove itself.
  void remove();

 private:
  detail::Ref<detail::Shared> hooks_;
  uint64_t id_ = 0;
};

namespace detail {

/// Returns the gradient to go on with, or an undefined tensor to keep the one that it was given.
using GradHook = Callback<Tensor(const Tensor&)>;

RETAPE_API HookHandle add_grad_hook(const Tensor& tensor, GradHook hook);
RETAPE_API HookHandle add_leaf_hook(const Tensor& leaf, Callback<void(const Tensor&)> hook);

}  // namespace detail

template <class Hook>
HookHandle Tensor::register_hook(Hook hook) const {
  if constexpr (std::is_void_v<std::invoke_result_t<Hook&, const Tensor&>>) {
    return register_hook([watch = std::move(hook)](const Tensor& grad) mutable {
      watch(grad);
      return Tensor();
    });
  } else {
    return detail::add_grad_hook(*this, std::move(hook));
  }
}

template <class Hook>
HookHandle Tensor::register_post_accumulate_grad_hook(Hook hook) const {
  return detail::add_leaf_hook(*this, std::move(hook));
}

namespace autograd {

/// Takes a tensor that an op saves for backward, and returns the function that gives it back.
using Pack = Callback<Callback<Tensor()>(const Tensor&)>;

/// Until the end of the scope, what ops on this thread save goes through `pack`, which may compress
/// or move it. Such a tensor is not checked for later writes.
class RETAPE_API SavedTensorHooks {
 public:
  [[nodiscard("a guard needs a name, or it ends at once")]] explicit SavedTensorHooks(Pack pack);
  SavedTensorHooks(const SavedTensorHooks&) = delete;
  SavedTensorHooks& operator=(const SavedTensorHooks&) = delete;
  ~SavedTensorHooks();

  const Pack& pack() const { return pack_; }

 private:
  Pack pack_;
  const SavedTensorHooks* outer_;
};

}  // namespace autograd
}  // namespace retape
