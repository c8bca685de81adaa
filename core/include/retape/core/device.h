#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "retape/core/api.h"
#include "retape/core/format.h"

namespace retape {

/// Each kind has its own plugin. `external` is the slot for a backend written outside retape.
enum class DeviceType : uint8_t { cpu, cuda, external };

inline constexpr int device_type_count = 3;

/// Where a tensor's elements live: "cpu", "cuda", "cuda:1". "cuda" is the thread's current card.
class RETAPE_API Device {
 public:
  constexpr Device() = default;
  Device(DeviceType type, int index = 0);
  Device(std::string_view name);
  Device(const char* name) : Device(std::string_view(name)) {}
  Device(const std::string& name) : Device(std::string_view(name)) {}

  DeviceType type() const { return type_; }
  int index() const { return index_; }
  bool is_cpu() const { return type_ == DeviceType::cpu; }

  // One comparison instead of two, several times in every op.
  friend constexpr bool operator==(Device a, Device b) {
    return __builtin_bit_cast(uint16_t, a) == __builtin_bit_cast(uint16_t, b);
  }

 private:
  DeviceType type_ = DeviceType::cpu;
  uint8_t index_ = 0;
};

RETAPE_API std::string to_string(DeviceType type);
RETAPE_API std::string to_string(Device device);

/// Where tensors are made when no device is named; the CPU at first. All threads share it.
RETAPE_API Device get_default_device();
RETAPE_API void set_default_device(Device device);

namespace cuda {

/// The card that "cuda" names on this thread, and that its own CUDA calls go to. It starts as 0.
RETAPE_API int current_device();
RETAPE_API void set_device(int device);

/// Zero when the CUDA plugin, the driver or a card is missing; using the device then says which.
RETAPE_API int device_count();
inline bool is_available() { return device_count() > 0; }

/// Waits for the work queued on a card.
RETAPE_API void synchronize(int device = current_device());

/// Bytes held by tensors on a card, now and at most so far. Zero without CUDA.
RETAPE_API int64_t memory_allocated(int device = current_device());
RETAPE_API int64_t max_memory_allocated(int device = current_device());

/// Gives the blocks that are kept for reuse back to the driver.
RETAPE_API void empty_cache();

}  // namespace cuda
}  // namespace retape

RETAPE_PRINTABLE(DeviceType)
RETAPE_PRINTABLE(Device)
