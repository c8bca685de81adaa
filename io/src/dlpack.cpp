#include "retape/io/dlpack.h"

#include <span>

#include "dlpack_abi.h"
#include "retape/core/layout.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using dlpack::Array;
using dlpack::Code;
using dlpack::Legacy;
using dlpack::Place;
using dlpack::Versioned;

Code code_of(DType dtype) {
  if (dtype == bool_) return Code::boolean;
  if (dtype == uint8) return Code::unsigned_int;
  if (dtype == bfloat16) return Code::bfloat;
  if (is_integer(dtype)) return Code::signed_int;
  return is_complex(dtype) ? Code::complex : Code::real;
}

// ---- Out

Place place_of(Device device) {
  if (device.is_cpu()) return Place::cpu;
  return device.type() == DeviceType::cuda ? Place::cuda : Place::external;
}

/// The struct with all that it points at.
template <class Managed>
struct Export {
  Managed managed = {};
  Tensor elements;
};

template <class Managed>
Managed* describe(const Tensor& tensor, const DLPackOptions& options) {
  detail::note_host_effect("shares a tensor's memory through DLPack");
  // A handle of its own, whose layout no in-place view op or set_data can change.
  const Tensor elements = options.copy ? tensor.detach().clone() : tensor.detach();
  auto* owner = new Export<Managed>{.elements = elements};
  detail::TensorImpl& impl = elements.impl();
  owner->managed.array = {.data = impl.numel == 0 ? nullptr : elements.data_ptr(),
                          .place = place_of(impl.device),
                          .device_index = impl.device.index(),
                          .rank = static_cast<int32_t>(impl.shape.size()),
                          .code = code_of(impl.dtype),
                          .bits = static_cast<uint8_t>(8 * element_size(impl.dtype)),
                          .lanes = 1,
                          .shape = impl.shape.data(),
                          .strides = impl.strides.data(),
                          .byte_offset = 0};
  owner->managed.context = owner;
  owner->managed.deleter = [](Managed* self) {
    delete static_cast<Export<Managed>*>(self->context);
  };
  return &owner->managed;
}

bool is_read_only(const Tensor& tensor) { return tensor.impl().storage->is_read_only(); }

// ---- In

DType dtype_in(const Array& array) {
  for (int i = 0; i < dtype_count && array.lanes == 1; ++i) {
    const auto dtype = static_cast<DType>(i);
    if (code_of(dtype) == array.code && 8 * element_size(dtype) == array.bits) return dtype;
  }
  detail::fail<DTypeError>("from_dlpack: no dtype has type code {}, {} bits and {} lanes",
                           static_cast<int>(array.code), array.bits, array.lanes);
}

Device device_in(const Array& array) {
  switch (array.place) {
    case Place::cpu:
    case Place::cuda_host: return {};
    case Place::cuda:
    case Place::cuda_managed: return {DeviceType::cuda, array.device_index};
    case Place::external: return {DeviceType::external, array.device_index};
  }
  detail::fail<DeviceError>("from_dlpack: retape has no device of DLPack's type {}",
                            static_cast<int>(array.place));
}

Strides strides_in(const Array& array, const Shape& shape, int64_t numel) {
  Strides strides = detail::contiguous_strides(shape);
  for (int32_t d = 0; array.strides && d < array.rank; ++d) {
    // A stride that is never taken may be anything.
    RETAPE_CHECK(
        array.strides[d] >= 0 || shape[d] == 1 || numel == 0, ValueError,
        "from_dlpack: the array cannot be shared, since dim {} has the negative stride {}; "
        "have its owner copy it",
        d, array.strides[d]);
    if (array.strides[d] >= 0) strides[d] = array.strides[d];
  }
  return strides;
}

template <class Managed>
void release(void* pointer) noexcept {
  auto* managed = static_cast<Managed*>(pointer);
  if (managed && managed->deleter) managed->deleter(managed);
}

template <class Managed>
Tensor borrow(Managed& managed, bool read_only) {
  const Array& array = managed.array;
  RETAPE_CHECK(array.rank >= 0 && array.rank <= max_rank, ShapeError,
               "from_dlpack: a tensor has 0 to {} dims, got {}", max_rank, array.rank);
  RETAPE_CHECK(array.shape || array.rank == 0, ValueError, "from_dlpack: the shape is null");
  const Shape shape = std::span<const int64_t>(array.shape, array.rank);
  const int64_t numel = detail::checked_numel("from_dlpack", shape);
  const DType dtype = dtype_in(array);
  RETAPE_CHECK(array.data || numel == 0, ValueError, "from_dlpack: the data is null");
  void* data = numel == 0 ? nullptr : static_cast<std::byte*>(array.data) + array.byte_offset;
  RETAPE_CHECK(
      reinterpret_cast<uintptr_t>(data) % element_size(to_real(dtype)) == 0, ValueError,
      "from_dlpack: the array cannot be shared, since its data is not aligned for {}; have "
      "its owner copy it",
      dtype);
  const BlobOptions options = {.strides = strides_in(array, shape, numel),
                               .device = device_in(array),
                               .deleter = release<Managed>,
                               .context = &managed};
  return read_only ? from_blob(static_cast<const void*>(data), shape, dtype, options)
                   : from_blob(data, shape, dtype, options);
}

}  // namespace

DLManagedTensorVersioned* to_dlpack(const Tensor& tensor, const DLPackOptions& options) {
  auto* managed = describe<Versioned>(tensor, options);
  managed->major = dlpack::major_version;
  managed->minor = dlpack::minor_version;
  if (options.copy) {
    managed->flags = dlpack::copied_flag;
  } else if (is_read_only(tensor)) {
    managed->flags = dlpack::read_only_flag;
  }
  return reinterpret_cast<DLManagedTensorVersioned*>(managed);
}

DLManagedTensor* to_legacy_dlpack(const Tensor& tensor, const DLPackOptions& options) {
  RETAPE_CHECK(options.copy || !is_read_only(tensor), ValueError,
               "to_legacy_dlpack: the tensor is read-only, which DLPack before 1.0 cannot say; "
               "export a copy");
  return reinterpret_cast<DLManagedTensor*>(describe<Legacy>(tensor, options));
}

Tensor from_dlpack(DLManagedTensorVersioned* managed) try {
  RETAPE_CHECK(managed, ValueError, "from_dlpack: the pointer is null");
  auto& versioned = *reinterpret_cast<Versioned*>(managed);
  // For another major version, DLPack guarantees only the position of the deleter.
  RETAPE_CHECK(versioned.major == dlpack::major_version, ValueError,
               "from_dlpack: retape reads DLPack {}, got version {}", dlpack::major_version,
               versioned.major);
  return borrow(versioned, (versioned.flags & dlpack::read_only_flag) != 0);
} catch (...) {
  release_dlpack(managed);
  throw;
}

Tensor from_dlpack(DLManagedTensor* managed) try {
  RETAPE_CHECK(managed, ValueError, "from_dlpack: the pointer is null");
  return borrow(*reinterpret_cast<Legacy*>(managed), false);
} catch (...) {
  release_dlpack(managed);
  throw;
}

void release_dlpack(DLManagedTensorVersioned* managed) noexcept { release<Versioned>(managed); }
void release_dlpack(DLManagedTensor* managed) noexcept { release<Legacy>(managed); }

}  // namespace retape
