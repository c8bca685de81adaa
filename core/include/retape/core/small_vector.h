#pragma once

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <new>
#include <type_traits>
#include <utility>

#include "retape/core/memory.h"

namespace retape::detail {

/// A vector that holds its first N elements inline and the rest in the block cache.
template <class T, int N>
class SmallVector {
 public:
  using value_type = T;

  SmallVector() noexcept {}  // NOLINT: "= default" would let `{}` zero the inline bytes
  // These two delegate, so that the destructor runs if they throw.
  SmallVector(std::initializer_list<T> values) : SmallVector() {
    append(values.begin(), values.end());
  }
  SmallVector(const SmallVector& other) : SmallVector() { copy_from(other); }
  SmallVector(SmallVector&& other) noexcept { move_from(other); }
  ~SmallVector() { dispose(); }

  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) {
      clear();
      copy_from(other);
    }
    return *this;
  }

  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) {
      dispose();
      data_ = inline_data();
      capacity_ = N;
      move_from(other);
    }
    return *this;
  }

  int64_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }
  T* data() noexcept { return data_; }
  const T* data() const noexcept { return data_; }
  T* begin() noexcept { return data_; }
  const T* begin() const noexcept { return data_; }
  T* end() noexcept { return data_ + size_; }
  const T* end() const noexcept { return data_ + size_; }
  T& operator[](int64_t index) noexcept { return data_[index]; }
  const T& operator[](int64_t index) const noexcept { return data_[index]; }
  T& back() noexcept { return data_[size_ - 1]; }
  const T& back() const noexcept { return data_[size_ - 1]; }

  /// The arguments must not refer to an element, which growing would move.
  template <class... Args>
  T& emplace_back(Args&&... args) {
    if (size_ == capacity_) grow(int64_t{size_} + 1);
    T* slot = ::new (static_cast<void*>(data_ + size_)) T(std::forward<Args>(args)...);
    ++size_;
    return *slot;
  }

  void push_back(T value) { emplace_back(std::move(value)); }
  void pop_back() noexcept { data_[--size_].~T(); }

  template <class Iterator>
  void append(Iterator first, Iterator last) {
    for (; first != last; ++first) emplace_back(*first);
  }

  void insert(int64_t position, T value) {
    push_back(std::move(value));
    for (int64_t i = size() - 1; i > position; --i) std::swap(data_[i], data_[i - 1]);
  }

  void erase(int64_t position) {
    for (int64_t i = position + 1; i < size(); ++i) data_[i - 1] = std::move(data_[i]);
    pop_back();
  }

  void resize(int64_t count, const T& value = T()) {
    if (count > capacity_) grow(count);
    while (size() > count) pop_back();
    for (T *slot = end(), *last = data_ + count; slot < last; ++slot, ++size_) {
      ::new (static_cast<void*>(slot)) T(value);
    }
  }

  void clear() noexcept {
    for (T& element : *this) element.~T();
    size_ = 0;
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    if (a.size_ != b.size_) return false;
    for (uint32_t i = 0; i < a.size_; ++i) {
      if (a.data_[i] != b.data_[i]) return false;
    }
    return true;
  }

 private:
  T* inline_data() noexcept { return reinterpret_cast<T*>(inline_); }
  bool is_inline() const noexcept { return capacity_ == N; }

  void dispose() noexcept {
    clear();
    if (!is_inline()) [[unlikely]] {
      deallocate(static_cast<void*>(data_), capacity_ * sizeof(T));
    }
  }

  void copy_from(const SmallVector& other) {
    if (std::is_trivially_copyable_v<T> && other.is_inline()) [[likely]] {
      // A copy of fixed length is a few moves; one of size_ elements would be a call.
      std::memcpy(static_cast<void*>(data_), other.inline_, sizeof(inline_));
      size_ = other.size_;
    } else {
      append(other.begin(), other.end());
    }
  }

  void move_from(SmallVector& other) noexcept {
    size_ = other.size_;
    if (other.is_inline()) {
      other.move_elements_to(data_);
    } else {
      data_ = std::exchange(other.data_, other.inline_data());
      capacity_ = std::exchange(other.capacity_, N);
      other.size_ = 0;
    }
  }

  void move_elements_to(T* target) noexcept {
    for (T& element : *this) {
      ::new (static_cast<void*>(target++)) T(std::move(element));
      element.~T();  // NOLINT(bugprone-use-after-move)
    }
    size_ = 0;
  }

  [[gnu::noinline]] void grow(int64_t at_least) {
    const int64_t doubled = int64_t{2} * capacity_;
    const int64_t capacity = at_least > doubled ? at_least : doubled;
    T* grown = static_cast<T*>(allocate(capacity * sizeof(T)));
    const uint32_t count = size_;
    move_elements_to(grown);
    dispose();
    data_ = grown;
    size_ = count;
    capacity_ = static_cast<uint32_t>(capacity);
  }

  T* data_ = inline_data();
  uint32_t size_ = 0;
  uint32_t capacity_ = N;
  alignas(T) unsigned char inline_[N * sizeof(T)];
};

}  // namespace retape::detail
