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
  /// `number` is the caller's name for it.
  void add(const Tensor& parameter, int64_t number);

  const std::vector<int64_t>& numbers() const { return numbers_; }
  int64_t bytes() const { return count_ * parameters_[0].element_size(); }
  /// What other ranks' buckets must share with it.
  std::string layout() const;

  /// Starts on a copy of the gradients as they are, with zeros for those that are absent.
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
