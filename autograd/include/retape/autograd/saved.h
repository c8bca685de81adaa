#pragma once

#include <cstdint>

#include "retape/autograd/node.h"

namespace retape::detail {

/// A tensor kept for backward. It holds the elements and their version, but neither the handle
/// nor its history, so a node that saves its own result makes no cycle. `op` opens an error's
/// message, and must outlive the object.
class Saved {
 public:
  Saved() = default;
  Saved(const char* op, const Tensor& tensor);

  /// Whether a SavedTensorHooks has the elements, so that only `unpack` gives them.
  bool is_packed() const { return static_cast<bool>(unpack_); }

  bool is_empty() const { return !storage() && !is_packed(); }

  /// Throws if the elements, which are not packed, were freed or have been written since.
  void check(const char* op) const {
    if (!storage() || storage()->version() != version_) [[unlikely]] {
      fail(op);
    }
  }

  /// A new handle to the elements, packed or not, at `edge` on the tape if that is not empty.
  Tensor unpack(const char* op, const Edge& edge = {}) const;

  /// The storage, if it is unchanged and the next three say all else about the tensor. Or null.
  Storage* whole_storage() const {
    return storage_ && storage_->version() == version_ ? storage_.get() : nullptr;
  }
  PackedShape shape() const { return shape_; }
  DType dtype() const { return dtype_; }
  bool is_number() const { return is_number_; }

  void release() noexcept {
    storage_ = {};
    alias_ = Tensor();
    unpack_ = {};
  }

 private:
  const Storage* storage() const {
    return alias_.defined() ? alias_.impl().storage.get() : storage_.get();
  }
  Tensor new_handle() const;
  void pack(const char* op, const Tensor& tensor);
  [[noreturn]] void fail(const char* op) const;

  // At most one of these three is set. The storage is enough for a tensor that starts it, in
  // row-major order and with a small shape.
  Ref<Storage> storage_;
  Tensor alias_;
  Callback<Tensor()> unpack_;

  uint64_t version_ = 0;
  PackedShape shape_;
  DType dtype_ = float32;
  bool is_number_ = false;
};

}  // namespace retape::detail
