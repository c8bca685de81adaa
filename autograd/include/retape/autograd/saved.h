#pragma once

#include <cstdint>
#include <string_view>

#include "retape/autograd/node.h"
#include "retape/autograd/thread_state.h"
#include "retape/core/make.h"

namespace retape::detail {

/// A tensor kept for backward. It holds the elements and their version, but neither the handle
/// nor its history, so a node that saves its own result makes no cycle.
class Saved {
 public:
  Saved() = default;
  Saved(std::string_view op, const Tensor& tensor)
      : data_(alias(tensor)), version_(tensor.impl().storage->version()) {
    if (thread_state.saved_tensor_hooks || tensor.is_inference()) [[unlikely]] {
      pack(op);
    }
  }

  /// Whether a SavedTensorHooks has the elements, so that only `unpack` gives them.
  bool is_packed() const { return static_cast<bool>(unpack_); }

  bool is_empty() const { return !data_.defined() && !is_packed(); }

  /// The elements, without history. Throws if they were freed or have been written since.
  const Tensor& data(std::string_view op) const {
    if (!data_.defined() || data_.impl().storage->version() != version_) [[unlikely]] {
      fail(op);
    }
    return data_;
  }

  /// A new handle to the elements, packed or not, at `edge` on the tape if that is not empty.
  Tensor unpack(std::string_view op, const Edge& edge = {}) const;

  void release() noexcept {
    data_ = Tensor();
    unpack_ = {};
  }

 private:
  void pack(std::string_view op);
  [[noreturn]] void fail(std::string_view op) const;

  Tensor data_;
  uint64_t version_ = 0;
  Callback<Tensor()> unpack_;
};

}  // namespace retape::detail
