#pragma once

#include <atomic>
#include <string_view>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

namespace retape::kernels {

/// The untyped part of a Table: a name and one slot a device type.
class RETAPE_API TableBase {
 public:
  constexpr explicit TableBase(const char* name) : name_(name) {}

  std::string_view name() const { return name_; }
  bool has(DeviceType type) const { return slot(type) != nullptr; }

 protected:
  using Erased = void (*)();

  Erased slot(DeviceType type) const {
    return slots_[static_cast<int>(type)].load(std::memory_order_acquire);
  }
  void fill(DeviceType type, Erased kernel);
  Erased load_or_throw(Device device, DType dtype) const;

 private:
  const char* name_;
  std::atomic<Erased> slots_[device_type_count] = {};
};

/// One kernel's implementations, by device type.
template <class Signature>
class Table : public TableBase {
 public:
  using TableBase::TableBase;

  void set(DeviceType type, Signature* kernel) { fill(type, reinterpret_cast<Erased>(kernel)); }

  /// The kernel for a tensor's device, whose plugin is loaded on first use.
  Signature* on(const Tensor& tensor) const {
    Erased kernel = slot(tensor.device().type());
    if (!kernel) [[unlikely]] {
      kernel = load_or_throw(tensor.device(), tensor.dtype());
    }
    return reinterpret_cast<Signature*>(kernel);
  }
};

/// Every table that some loaded backend has filled.
RETAPE_API std::vector<const TableBase*> filled_tables();

}  // namespace retape::kernels

// Declares a table. The one file that owns the tables defines this macro its own way first.
#ifndef RETAPE_KERNEL
#define RETAPE_KERNEL(name, ...) RETAPE_API extern Table<__VA_ARGS__> name
#endif
