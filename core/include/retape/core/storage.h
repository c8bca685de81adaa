#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "retape/core/api.h"
#include "retape/core/device.h"
#include "retape/core/ref.h"

namespace retape::detail {

/// The bytes behind a tensor and all its views, and the count of writes to them.
class RETAPE_API Storage : public RefCounted {
 public:
  using Release = void (*)(void* context);

  static Ref<Storage> allocate(size_t bytes, Device device);

  /// Wraps memory from elsewhere. `release`, if any, gets `context` when the last tensor goes.
  static Ref<Storage> borrow(void* data, size_t bytes, Device device, bool read_only,
                             Release release, void* context);

  /// Whether this thread marks the storages that it makes as made for inference.
  static bool is_inference_mode();
  static void set_inference_mode(bool on);

  void destroy() noexcept;

  std::byte* data() const { return data_; }
  /// Moves a storage that borrows its elements on to others.
  void point_to(std::byte* data) { data_ = data; }
  size_t bytes() const { return bytes_; }
  Device device() const { return device_; }
  bool is_borrowed() const { return borrowed_; }
  bool is_read_only() const { return read_only_; }
  bool is_inference() const { return inference_; }

  uint64_t version() const { return version_.load(std::memory_order_relaxed); }
  const char* last_writer() const { return last_writer_.load(std::memory_order_relaxed); }

  /// `op` must be a literal. Racing writers may lose a count, but the version still changes.
  void note_write(const char* op) {
    version_.store(version() + 1, std::memory_order_relaxed);
    last_writer_.store(op, std::memory_order_relaxed);
  }

 private:
  Storage(void* data, size_t bytes, Device device)
      : device_(device),
        inference_(is_inference_mode()),
        data_(static_cast<std::byte*>(data)),
        bytes_(bytes) {}

  static Ref<Storage> allocate_recorded(size_t bytes, Device device);
  static Ref<Storage> allocate_on_host(size_t bytes, Device device);
  static Ref<Storage> allocate_off_host(size_t bytes, Device device);
  void destroy_off_host() noexcept;
  void end_loan() noexcept;

  Device device_;
  bool borrowed_ = false;
  bool read_only_ = false;
  bool inference_;
  std::byte* data_;
  size_t bytes_;
  std::atomic<uint64_t> version_ = 0;
  std::atomic<const char*> last_writer_ = "";
};

}  // namespace retape::detail
