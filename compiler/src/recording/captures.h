#pragma once

#include <memory>
#include <vector>

#include "retape/core/watch.h"

namespace retape::compiler {

/// A tensor that a function reaches without being given it.
class CapturedTensor {
 public:
  /// The whole process shares one for each handle, so that it can tell when all others are gone.
  static std::shared_ptr<const CapturedTensor> of(const Tensor& handle);
  /// Likewise for a storage of which a recording saw no handle.
  static std::shared_ptr<const CapturedTensor> of(detail::Storage& storage);

  const Tensor& handle() const { return handle_; }
  bool stands_for_storage() const { return stands_for_storage_; }

  /// Whether the program has let go of it, so that the function must now reach another.
  bool is_dropped() const {
    const detail::TensorImpl& impl = handle_.impl();
    return (stands_for_storage_ ? impl.storage->use_count() : impl.use_count()) == 1;
  }

 private:
  CapturedTensor(Tensor handle, bool stands_for_storage)
      : handle_(std::move(handle)), stands_for_storage_(stands_for_storage) {}

  static std::shared_ptr<const CapturedTensor> shared(const void* key, CapturedTensor wanted);

  Tensor handle_;
  bool stands_for_storage_;
};

/// What earlier recordings have found a function to depend on besides its arguments. From then on
/// it is watched as they are.
struct Captures {
  bool has_dropped() const;
  Captures without_dropped() const;

  std::vector<detail::Ref<detail::Watchable::Lifetime>> objects;
  std::vector<std::shared_ptr<const CapturedTensor>> tensors;
  /// The watched tensors whose grad() is read or added to before it is replaced.
  std::vector<int> grads;
  /// Whether other threads may be adding to those gradients too.
  bool shares_grads = false;
  /// Whether it matters where in their storages the tensors lie, as it does to as_strided.
  bool placement = false;
};

}  // namespace retape::compiler
