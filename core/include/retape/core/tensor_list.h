#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "retape/core/small_vector.h"
#include "retape/core/tensor.h"

namespace retape {

/// The results or the gradients of an op: one tensor, or several in braces.
class TensorList : public detail::SmallVector<Tensor, 3> {
 public:
  TensorList() noexcept {}  // NOLINT: "= default" would zero the inline bytes

  // Not an initializer_list, which would copy each handle instead of moving it.
  template <class... Rest>
  TensorList(Tensor first, Rest&&... rest) {
    emplace_back(std::move(first));
    (emplace_back(std::forward<Rest>(rest)), ...);
  }
};

/// A borrowed list of tensors. It points at the handles, so that passing it counts no references.
class Inputs {
 public:
  class Iterator {
   public:
    explicit Iterator(const Tensor* const* position) : position_(position) {}
    const Tensor& operator*() const { return **position_; }
    void operator++() { ++position_; }
    friend bool operator==(Iterator, Iterator) = default;

   private:
    const Tensor* const* position_;
  };

  explicit Inputs(std::span<const Tensor* const> tensors)
      : Inputs(tensors.data(), static_cast<int64_t>(tensors.size())) {}

  int64_t size() const { return size_; }
  const Tensor& operator[](int64_t index) const { return *tensors_[index]; }
  Iterator begin() const { return Iterator(tensors_); }
  Iterator end() const { return Iterator(tensors_ + size_); }
  Inputs first(int64_t count) const { return {tensors_, count}; }
  Inputs after(int64_t count) const { return {tensors_ + count, size_ - count}; }

 private:
  friend class InputList;

  // Making a span checks concepts, which would slow the compile of every program.
  Inputs(const Tensor* const* tensors, int64_t size) : tensors_(tensors), size_(size) {}

  const Tensor* const* tensors_;
  int64_t size_;
};

/// Collects the pointers behind an Inputs.
class InputList {
 public:
  InputList() noexcept {}  // NOLINT: "= default" would zero the inline bytes
  template <class... Rest>
  explicit InputList(const Tensor& first, const Rest&... rest) {
    add(first);
    (add(rest), ...);
  }

  void add(const Tensor& tensor) { tensors_.push_back(&tensor); }
  template <class Range>
  InputList& add_all(const Range& tensors) {
    for (const Tensor& tensor : tensors) add(tensor);
    return *this;
  }

  operator Inputs() const { return {tensors_.data(), tensors_.size()}; }

 private:
  detail::SmallVector<const Tensor*, 8> tensors_;
};

}  // namespace retape
