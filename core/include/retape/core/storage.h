#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "retape/core/api.h"
#include "retape/core/device.h"
#include "retape/core/ref.h"

namespace retape::detail {

class Annex;

/// The bytes behind a tensor and all its views, and the count of writes to them.
class RETAPE_API Storage : public RefCounted {
 public:
  using Release = void (*)(void* context);

  static Ref<Storage> allocate(size_t bytes, Device device);

  /// Wraps memory from elsewhere. `release`, if any, gets `context` when the last tensor goes.
  static Ref<Storage> borrow(void* data, size_t bytes, Device device, bool read_only,
                             Release release, void* context);

  /// Stands for one sample of a batch under vmap. It has no elements, and takes over the annex.
  static Ref<Storage> make_batched(size_t bytes, Device device, Annex* annex);

  /// Whether this thread marks the storages that it makes as made for inference.
  static bool is_inference_mode();
  static void set_inference_mode(bool on);

  void destroy() noexcept;

  /// Throws if the storage is batched, since no one address shows all its samples.
  std::byte* data() const {
    if (batched_) [[unlikely]] {
      fail_as_batched();
    }
    return data_;
  }
  /// Moves a storage that borrows its elements on to others.
  void point_to(std::byte* data) { data_ = data; }
  size_t bytes() const { return bytes_; }
  Device device() const { return device_; }
  bool is_borrowed() const { return borrowed_; }
  bool is_read_only() const { return read_only_; }
  bool is_inference() const { return inference_; }

  /// Whether vmap keeps other elements for each sample, in the annex.
  bool is_batched() const { return batched_; }
  void become_batched() { batched_ = true; }
  /// How often this thread has been refused the elements of a batched storage.
  static int64_t refused_reads();

  /// What the transforms keep with these elements, or null. The storage owns it.
  Annex* annex() const { return annex_; }
  void attach(Annex* annex) { annex_ = annex; }

  uint64_t version() const { return version_.load(std::memory_order_relaxed); }
  const char* last_writer() const { return last_writer_.load(std::memory_order_relaxed); }

  /// `op` must be a literal. Racing writers may lose a count, but the version still changes.
  void note_write(const char* op) {
    version_.store(version() + 1, std::memory_order_relaxed);
    last_writer_.store(op, std::memory_order_relaxed);
  }

 private:
  Storage(void* data, size_t bytes, Device device, bool inference = is_inference_mode())
      : device_(device),
        inference_(inference),
        data_(static_cast<std::byte*>(data)),
        bytes_(bytes) {}

  static Ref<Storage> allocate_recorded(size_t bytes, Device device);
  static Ref<Storage> allocate_on_host(size_t bytes, Device device);
  static Ref<Storage> allocate_off_host(size_t bytes, Device device);
  void destroy_off_host() noexcept;
  void end_loan() noexcept;
  bool drop_annex() noexcept;
  [[noreturn, gnu::cold]] static void fail_as_batched();

  Device device_;
  // The flags share a byte, which leaves room for 16 bytes of elements in the same cache line.
  bool borrowed_ : 1 = false;
  bool read_only_ : 1 = false;
  bool inference_ : 1;
  bool batched_ : 1 = false;
  bool has_no_elements_ : 1 = false;
  [[maybe_unused]] uint8_t spare_ : 3 = 0;  ///< so that the byte is set whole, without being read
  Annex* annex_ = nullptr;
  std::byte* data_;
  size_t bytes_;
  std::atomic<uint64_t> version_ = 0;
  std::atomic<const char*> last_writer_ = "";
};

}  // namespace retape::detail
