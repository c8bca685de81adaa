#pragma once

#include <cstdint>
#include <string_view>

#include "retape/autograd/node.h"
#include "retape/core/make.h"

namespace retape::detail {

/// A tensor kept for backward. It holds the elements and their version, but neither the handle
/// nor its history, so a node that saves its own result makes no cycle.
class Saved {
 public:
  explicit Saved(const Tensor& tensor)
      : data_(alias(tensor)), version_(tensor.impl().storage->version()) {}

  /// The elements, without history. Throws if they were freed or have been written since.
  const Tensor& data(std::string_view op) const {
    if (!data_.defined() || data_.impl().storage->version() != version_) [[unlikely]] {
      fail(op);
    }
    return data_;
  }

  /// The elements with the place on the tape that they had when saved, for a recorded backward.
  Tensor with_history(std::string_view op, const Edge& edge) const;

  void release() noexcept { data_ = Tensor(); }

 private:
  [[noreturn]] void fail(std::string_view op) const;

  Tensor data_;
  uint64_t version_;
};

}  // namespace retape::detail
