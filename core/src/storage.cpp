#include "retape/core/storage.h"

#include <new>

#include "devices.h"
#include "retape/core/memory.h"

namespace retape::detail {
namespace {

// Host elements follow their Storage in one block, which saves an allocation for each tensor.
constexpr size_t header_bytes = block_alignment;
static_assert(sizeof(Storage) <= header_bytes);

// While no thread is in inference mode, this count saves a thread-local lookup for each new tensor.
constinit std::atomic<int> threads_in_inference_mode = 0;
constinit thread_local bool in_inference_mode = false;

// A deleter may drop a tensor that has a deleter too, and so on down a chain of any length. Up to
// this depth they nest, as their owners expect. Deeper ones wait until the one above has returned.
constexpr int deepest_release = 32;
constinit thread_local int release_depth = 0;
// A list of storages whose deleters have yet to run, linked through their `data_`.
constinit thread_local Storage* waiting = nullptr;

}  // namespace

bool Storage::is_inference_mode() {
  return threads_in_inference_mode.load(std::memory_order_relaxed) > 0 && in_inference_mode;
}

void Storage::set_inference_mode(bool on) {
  if (std::exchange(in_inference_mode, on) != on) threads_in_inference_mode += on ? 1 : -1;
}

Ref<Storage> Storage::allocate(size_t bytes, Device device) {
  if (device.is_cpu()) [[likely]] {
    auto* block = static_cast<std::byte*>(detail::allocate(header_bytes + bytes));
    return Ref<Storage>::adopt(new (block) Storage(block + header_bytes, bytes, device));
  }
  kernels::Backend& backend = backend_with(device);
  auto storage =
      Ref<Storage>::adopt(new (detail::allocate(header_bytes)) Storage(nullptr, bytes, device));
  if (bytes > 0) storage->data_ = static_cast<std::byte*>(backend.allocate(bytes, device.index()));
  count_allocated(device, static_cast<int64_t>(bytes));
  return storage;
}

Ref<Storage> Storage::borrow(void* data, size_t bytes, Device device, bool read_only,
                             Release release, void* context) {
  auto* storage = new (detail::allocate(header_bytes)) Storage(data, bytes, device);
  storage->borrowed_ = true;
  storage->read_only_ = read_only;
  storage->release_ = release;
  storage->context_ = context;
  return Ref<Storage>::adopt(storage);
}

void Storage::destroy() noexcept {
  if (release_) [[unlikely]] {
    data_ = reinterpret_cast<std::byte*>(std::exchange(waiting, this));
    if (release_depth == deepest_release) return;
    ++release_depth;
    while (Storage* storage = waiting) {
      waiting = reinterpret_cast<Storage*>(storage->data_);
      storage->release_(storage->context_);
      deallocate(storage, header_bytes);
    }
    --release_depth;
    return;
  }
  size_t block_bytes = header_bytes;
  if (!borrowed_ && device_.is_cpu()) {
    block_bytes += bytes_;
  } else if (!borrowed_ && data_) {
    kernels::backend(device_.type()).deallocate(data_, bytes_, device_.index());
    count_allocated(device_, -static_cast<int64_t>(bytes_));
  }
  deallocate(this, block_bytes);
}

}  // namespace retape::detail
