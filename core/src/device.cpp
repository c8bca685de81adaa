#include "retape/core/device.h"

#include <atomic>
#include <charconv>

#include "devices.h"
#include "retape/core/error.h"

namespace retape {
namespace {

constexpr std::string_view type_names[device_type_count] = {"cpu", "cuda", "external"};

Device parse(std::string_view name) {
  const size_t colon = name.find(':');
  int index = name == "cuda" ? cuda::current_device() : 0;
  bool well_formed = true;
  if (colon != std::string_view::npos) {
    const char* last = name.data() + name.size();
    const auto [end, error] = std::from_chars(name.data() + colon + 1, last, index);
    well_formed = error == std::errc() && end == last;
  }
  for (int type = 0; well_formed && type < device_type_count; ++type) {
    if (name.substr(0, colon) == type_names[type]) return {static_cast<DeviceType>(type), index};
  }
  detail::fail<DeviceError>(R"(device: "{}" is no device; write "cpu", "cuda" or "cuda:1")", name);
}

constinit std::atomic<Device> default_device = Device();

struct Usage {
  std::atomic<int64_t> now;
  std::atomic<int64_t> most;
};

Usage& usage_of(Device device) {
  static constinit Usage usage[device_type_count][UINT8_MAX + 1] = {};
  return usage[static_cast<int>(device.type())][device.index()];
}

}  // namespace

void detail::count_allocated(Device device, int64_t bytes) noexcept {
  Usage& usage = usage_of(device);
  const int64_t now = usage.now += bytes;
  int64_t most = usage.most;
  while (most < now && !usage.most.compare_exchange_weak(most, now)) {
  }
}

Device::Device(DeviceType type, int index) : type_(type), index_(static_cast<uint8_t>(index)) {
  const int highest = is_cpu() ? 0 : UINT8_MAX;
  RETAPE_CHECK(index >= 0 && index <= highest, DeviceError,
               "device: the index of a {} device runs from 0 to {}, got {}", type, highest, index);
}

Device::Device(std::string_view name) : Device(parse(name)) {}

std::string to_string(DeviceType type) { return std::string(type_names[static_cast<int>(type)]); }

std::string to_string(Device device) {
  return device.is_cpu() ? "cpu" : fmt::format("{}:{}", device.type(), device.index());
}

Device get_default_device() { return default_device.load(std::memory_order_relaxed); }

void set_default_device(Device device) {
  if (!device.is_cpu()) detail::backend_with(device);
  default_device = device;
}

int cuda::device_count() {
  try {
    return kernels::backend(DeviceType::cuda).device_count();
  } catch (const DeviceError&) {
    return 0;
  }
}

void cuda::synchronize(int device) {
  detail::backend_with({DeviceType::cuda, device}).synchronize(device);
}

int64_t cuda::memory_allocated(int device) { return usage_of({DeviceType::cuda, device}).now; }

int64_t cuda::max_memory_allocated(int device) { return usage_of({DeviceType::cuda, device}).most; }

void cuda::empty_cache() {
  if (kernels::Backend* plugin = detail::backend_if_loaded(DeviceType::cuda)) plugin->empty_cache();
}

}  // namespace retape
