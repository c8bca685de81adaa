#pragma once

#include <cstddef>
#include <unordered_map>

#include "retape/core/tensor.h"

namespace retape::python {

/// Marks the forward of a Function on this thread. Inside it, `.data` shows a tensor's memory
/// through a stand-in storage with a version of its own, so a write is not counted. ODE solvers
/// fill the rows of a table that way after other rows have been saved.
class ForwardData {
 public:
  ForwardData();
  ForwardData(const ForwardData&) = delete;
  ForwardData& operator=(const ForwardData&) = delete;
  /// Each `.data` that outlives the forward goes back to its real storage.
  ~ForwardData();

  /// Python's `tensor.data`, inside a forward or not.
  static Tensor get(const Tensor& tensor);
  static void set(const Tensor& tensor, const Tensor& data);

  /// Moves a tensor from a stand-in to the real storage, so that writes to it count again.
  void restore(const Tensor& tensor) const;

 private:
  struct Loan {
    detail::Ref<detail::Storage> stand_in;
    detail::Ref<detail::Storage> real;
    Tensor data;
  };

  void forget_unused();

  ForwardData* outer_;
  std::unordered_map<const detail::Storage*, Loan> loans_;
  size_t sweep_at_ = 1;
};

}  // namespace retape::python
