#pragma once

#include <atomic>
#include <string_view>
#include <type_traits>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/kernel_signature.h"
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

template <class Signature>
class Table;

/// One kernel's implementations, by device type. The signature marks what they write with Out and
/// InOut.
template <class Result, class... Declared>
class Table<Result(Declared...)> : public TableBase {
  template <class T>
  using Parameter = detail::KernelParameter<T>;

 public:
  /// The type of function that a backend provides.
  using Kernel = Result(typename Parameter<Declared>::Type...);

  /// A device's kernel, ready to call. A Recorder sees the call.
  class Bound {
   public:
    Bound(const Table& table, Kernel* kernel) : table_(table), kernel_(kernel) {}

    [[gnu::always_inline]] Result operator()(
        typename Parameter<Declared>::Type... arguments) const {
      if (detail::is_recording_kernels()) [[unlikely]] {
        return recorded(table_, kernel_, arguments...);
      }
      return kernel_(arguments...);
    }

    /// The bare function, with which a backend can fill its own slot.
    operator Kernel*() const { return kernel_; }

   private:
    const Table& table_;
    Kernel* kernel_;
  };

  using TableBase::TableBase;

  void set(DeviceType type, Kernel* kernel) { fill(type, reinterpret_cast<Erased>(kernel)); }

  /// The kernel for a tensor's device, whose plugin is loaded on first use.
  Bound on(const Tensor& tensor) const { return on(tensor.device(), tensor.dtype()); }

  /// The dtype is only for the message if there is no kernel.
  Bound on(Device device, DType dtype) const {
    Erased kernel = slot(device.type());
    if (!kernel) [[unlikely]] {
      kernel = load_or_throw(device, dtype);
    }
    return {*this, reinterpret_cast<Kernel*>(kernel)};
  }

 private:
  [[gnu::cold, gnu::noinline]] static Result recorded(
      const Table& table, Kernel* kernel, typename Parameter<Declared>::Type... arguments) {
    detail::Uses uses;
    (Parameter<Declared>::add(uses, arguments), ...);
    const void* const addresses[] = {static_cast<const void*>(&arguments)...};
    KernelCall call{table.name(), uses, !std::is_void_v<Result>, &table, addresses};
    if constexpr (std::is_void_v<Result>) {
      detail::record_kernel(call, [&] { kernel(arguments...); });
    } else {
      Result result{};
      call.result = &result;
      detail::record_kernel(call, [&] { result = kernel(arguments...); });
      return result;
    }
  }
};

/// Every table that some loaded backend has filled.
RETAPE_API std::vector<const TableBase*> filled_tables();

}  // namespace retape::kernels

// Declares a table. The one file that owns the tables defines this macro its own way first.
#ifndef RETAPE_KERNEL
#define RETAPE_KERNEL(name, ...) RETAPE_API extern Table<__VA_ARGS__> name
#endif
