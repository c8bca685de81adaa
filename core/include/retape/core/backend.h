#pragma once

#include <cstddef>

#include "retape/core/api.h"
#include "retape/core/device.h"

namespace retape::kernels {

class Fuser;

/// Raised whenever Backend, a Plan or a kernel's signature changes.
inline constexpr int plugin_version = 2;

/// What a plugin brings besides kernels. Its one instance lives as long as the process.
class RETAPE_API Backend {
 public:
  /// Fills the kernel tables. Called once, and other threads may use each entry straight away.
  virtual void install_kernels() = 0;

  virtual int device_count() = 0;

  /// Throws OutOfMemory rather than returning null.
  virtual void* allocate(size_t bytes, int device) = 0;
  virtual void deallocate(void* block, size_t bytes, int device) noexcept = 0;

  /// Frees the blocks that it keeps for reuse, if it keeps any.
  virtual void empty_cache() {}

  /// Copies bytes between two of the backend's devices, or between one of them and the host.
  /// It is ordered after earlier work, and host memory is free for use when it returns.
  virtual void copy(void* to, Device to_device, const void* from, Device from_device,
                    size_t bytes) = 0;

  /// Likewise, but host memory that the backend has pinned may still be in use when it returns.
  virtual void start_copy(void* to, Device to_device, const void* from, Device from_device,
                          size_t bytes) {
    copy(to, to_device, from, from_device, bytes);
  }

  /// What runs several kernels of a compiled function as one, if the backend can. It lives as long
  /// as the backend. retape/kernels/fusion.h declares it.
  virtual Fuser* fuser() { return nullptr; }

  /// Waits for the work queued on a device.
  virtual void synchronize(int device) = 0;

 protected:
  ~Backend() = default;
};

/// The backend of a device type. On first use it loads libretape_<type>.so from the absolute
/// folders in RETAPE_BACKEND_PATH, or else from beside libretape. Throws DeviceError.
RETAPE_API Backend& backend(DeviceType type);

}  // namespace retape::kernels

/// A plugin's one exported function. It returns null unless `version` is its own plugin_version.
extern "C" RETAPE_API retape::kernels::Backend* retape_backend(int version);
