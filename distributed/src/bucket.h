#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "transfer.h"

namespace retape::detail {

/// Parameters of one dtype and device, whose gradients are averaged in one transfer.
class Bucket {
 public:
  bool suits(const Tensor& parameter) const;
  /// `number` is the parameter's position in the caller's list.
  void add(const Tensor& parameter, int64_t number);

  const std::vector<int64_t>& numbers() const { return numbers_; }
  int64_t bytes() const { return count_ * parameters_[0].element_size(); }
  /// A description of the bucket that must be equal on all ranks.
  std::string layout() const;

  /// Starts an all-reduce on a copy of the current gradients, with zeros for those that are
  /// undefined.
  void send();
  bool poll() { return transfer_->poll(); }
  void wait(std::string_view call);
  /// Makes the average the gradient of the parameter at this position.
  void assign_grad(int64_t position, bool in_place) const;

 private:
  Tensor part_of(const Tensor& flat, int64_t position) const;

  std::vector<Tensor> parameters_;
  std::vector<int64_t> numbers_;
  std::vector<int64_t> offsets_;
  int64_t count_ = 0;
  std::optional<Transfer> transfer_;
  Tensor average_;
};

}  // namespace retape::detail
