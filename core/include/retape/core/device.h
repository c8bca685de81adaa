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

/// Where a tensor's elements live: "cpu", "cuda", "cuda:1". Without an index it is the first.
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

  friend bool operator==(const Device&, const Device&) = default;

 private:
  DeviceType type_ = DeviceType::cpu;
  uint8_t index_ = 0;
};

RETAPE_API std::string to_string(DeviceType type);
RETAPE_API std::string to_string(Device device);

namespace cuda {

/// Zero when the CUDA plugin, the driver or a card is missing; using the device then says which.
RETAPE_API int device_count();
inline bool is_available() { return device_count() > 0; }

/// Waits for the work queued on a card.
RETAPE_API void synchronize(int device = 0);

/// Bytes held by tensors on a card, now and at most so far. Zero without CUDA.
RETAPE_API int64_t memory_allocated(int device = 0);
RETAPE_API int64_t max_memory_allocated(int device = 0);

/// Gives the blocks that are kept for reuse back to the driver.
RETAPE_API void empty_cache();

}  // namespace cuda
}  // namespace retape

RETAPE_PRINTABLE(DeviceType)
RETAPE_PRINTABLE(Device)
