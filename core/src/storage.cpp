#include "retape/core/storage.h"

#include <memory>
#include <new>

#include "devices.h"
#include "process.h"
#include "retape/core/annex.h"
#include "retape/core/kernel_recorder.h"
#include "retape/core/memory.h"

namespace retape::detail {
namespace {

// Host elements share a block with their Storage, which saves an allocation for each tensor. They
// start a cache line: the one after the Storage's, or if they are few, the one that it ends.
constexpr size_t header_bytes = block_alignment;
constexpr size_t few_bytes = block_alignment - sizeof(Storage);
static_assert(sizeof(Storage) < block_alignment);

/// What follows a Storage that borrows its elements.
struct Loan {
  Storage::Release release;
  void* context;
};

// While no thread is in inference mode, this count saves a thread-local lookup for each new tensor.
constinit std::atomic<int> threads_in_inference_mode = 0;
constinit thread_local bool in_inference_mode = false;

constinit thread_local int64_t batched_reads = 0;

// A deleter may drop a tensor that has a deleter too, and so on down a chain of any length. Up to
// this depth they nest, as their owners expect. Deeper ones wait until the one above has returned.
constexpr int deepest_release = 32;
constinit thread_local int release_depth = 0;
// A list of storages whose deleters have yet to run, linked through their `data_`.
constinit thread_local Storage* waiting = nullptr;

}  // namespace

bool Storage::is_inference_mode() {
  if (threads_in_inference_mode.load(std::memory_order_relaxed) == 0) [[likely]] {
    return false;
  }
  return in_inference_mode;
}

void Storage::set_inference_mode(bool on) {
  if (std::exchange(in_inference_mode, on) != on) threads_in_inference_mode += on ? 1 : -1;
}

[[gnu::always_inline]] inline Ref<Storage> Storage::allocate_on_host(size_t bytes, Device device) {
  // A memory checker would miss an overflow into the Storage.
  const bool are_few = bytes <= few_bytes && is_caching_blocks();
  auto* block = static_cast<std::byte*>(detail::allocate(header_bytes + (are_few ? 0 : bytes)));
  return Ref<Storage>::adopt(new (block + (are_few ? few_bytes : 0))
                                 Storage(block + (are_few ? 0 : header_bytes), bytes, device));
}

Ref<Storage> Storage::allocate(size_t bytes, Device device) {
  if (is_recording_kernels()) [[unlikely]] {
    return allocate_recorded(bytes, device);
  }
  if (!device.is_cpu()) [[unlikely]] {
    return allocate_off_host(bytes, device);
  }
  return allocate_on_host(bytes, device);
}

[[gnu::noinline]] Ref<Storage> Storage::allocate_recorded(size_t bytes, Device device) {
  Ref<Storage> storage = (device.is_cpu() ? allocate_on_host : allocate_off_host)(bytes, device);
  record_creation(*storage);
  return storage;
}

[[gnu::noinline]] Ref<Storage> Storage::allocate_off_host(size_t bytes, Device device) {
  kernels::Backend& backend = backend_with(device);
  auto storage =
      Ref<Storage>::adopt(new (detail::allocate(sizeof(Storage))) Storage(nullptr, bytes, device));
  if (bytes > 0) storage->data_ = static_cast<std::byte*>(backend.allocate(bytes, device.index()));
  count_allocated(device, static_cast<int64_t>(bytes));
  return storage;
}

Ref<Storage> Storage::borrow(void* data, size_t bytes, Device device, bool read_only,
                             Release release, void* context) {
  void* block = detail::allocate(sizeof(Storage) + sizeof(Loan));
  auto* storage = new (block) Storage(data, bytes, device);
  auto* loan = new (storage + 1) Loan{};
  storage->borrowed_ = true;
  storage->read_only_ = read_only;
  auto owner = Ref<Storage>::adopt(storage);
  if (is_recording_kernels()) record_creation(*storage);
  // If the recorder throws, the memory is still the caller's.
  *loan = {release, context};
  return owner;
}

Ref<Storage> Storage::make_batched(size_t bytes, Device device, Annex* annex) {
  std::unique_ptr<Annex> owned(annex);
  auto* storage = new (detail::allocate(sizeof(Storage))) Storage(nullptr, bytes, device);
  storage->annex_ = owned.release();
  storage->batched_ = storage->has_no_elements_ = true;
  return Ref<Storage>::adopt(storage);
}

int64_t Storage::refused_reads() { return batched_reads; }

void Storage::fail_as_batched() {
  ++batched_reads;
  fail<ValueError>(
      "vmap: a batched tensor has other values in each sample, so they cannot be read with item(), "
      "as a size or a plain number, in a condition or through a pointer; use ops such as where and "
      "stack instead. If you read none, the tensor was kept after vmap returned, sent to another "
      "thread, or captured by a custom op");
}

/// Returns whether that has destroyed the whole storage.
[[gnu::noinline]] bool Storage::drop_annex() noexcept {
  delete annex_;
  if (!has_no_elements_) return false;
  deallocate(this, sizeof(Storage));
  return true;
}

void Storage::destroy() noexcept {
  if (annex_) [[unlikely]] {
    if (drop_annex()) return;
  }
  if (is_recording_kernels()) [[unlikely]] {
    record_destruction(*this);
  }
  if (borrowed_) [[unlikely]] {
    end_loan();
  } else if (!device_.is_cpu()) [[unlikely]] {
    destroy_off_host();
  } else {
    const bool are_few = data_ < reinterpret_cast<std::byte*>(this);
    deallocate(are_few ? static_cast<void*>(data_) : this, header_bytes + (are_few ? 0 : bytes_));
  }
}

[[gnu::noinline]] void Storage::destroy_off_host() noexcept {
  if (data_) {
    kernels::backend(device_.type()).deallocate(data_, bytes_, device_.index());
    count_allocated(device_, -static_cast<int64_t>(bytes_));
  }
  deallocate(this, sizeof(Storage));
}

[[gnu::noinline]] void Storage::end_loan() noexcept {
  data_ = reinterpret_cast<std::byte*>(std::exchange(waiting, this));
  if (release_depth == deepest_release) return;
  ++release_depth;
  while (Storage* storage = waiting) {
    waiting = reinterpret_cast<Storage*>(storage->data_);
    const Loan& loan = *std::launder(reinterpret_cast<Loan*>(storage + 1));
    if (loan.release) loan.release(loan.context);
    deallocate(storage, sizeof(Storage) + sizeof(Loan));
  }
  --release_depth;
}

}  // namespace retape::detail
