#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#endif

namespace retape::detail {

/// An intrusive count that starts at one. The derived class supplies `destroy()`.
class RefCounted {
 public:
  void retain() const noexcept { add(1, std::memory_order_relaxed); }

  /// True when the caller held the last reference. A sole owner races with nobody, so it skips
  /// the locked instruction.
  bool release() const noexcept {
    return use_count() == 1 || add(-1U, std::memory_order_acq_rel) == 1;
  }

  uint32_t use_count() const noexcept { return count_.load(std::memory_order_acquire); }

 private:
  /// Returns the old count. As in std::shared_ptr, nothing is locked until a second thread starts.
  uint32_t add(uint32_t step, std::memory_order order) const noexcept {
#if __has_include(<sys/single_threaded.h>)
    if (__libc_single_threaded) {
      const uint32_t old = count_.load(std::memory_order_relaxed);
      count_.store(old + step, std::memory_order_relaxed);
      return old;
    }
#endif
    return count_.fetch_add(step, order);
  }

  mutable std::atomic<uint32_t> count_ = 1;
};

template <class T>
class Ref {
 public:
  Ref() = default;
  Ref(const Ref& other) noexcept : object_(other.object_) {
    if (object_) object_->retain();
  }
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ && object_->release()) object_->destroy();
  }

  /// Takes over the count of a newly made object.
  static Ref adopt(T* object) noexcept {
    Ref ref;
    ref.object_ = object;
    return ref;
  }

  static Ref share(T* object) noexcept {
    if (object) object->retain();
    return adopt(object);
  }

  /// Hands the count to the caller.
  T* leak() noexcept { return std::exchange(object_, nullptr); }

  T* get() const noexcept { return object_; }
  T* operator->() const noexcept { return object_; }
  T& operator*() const noexcept { return *object_; }
  explicit operator bool() const noexcept { return object_ != nullptr; }

 private:
  T* object_ = nullptr;
};

}  // namespace retape::detail
