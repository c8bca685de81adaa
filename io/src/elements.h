#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "retape/core/function_ref.h"
#include "retape/core/tensor.h"

// Between a tensor's elements and the bytes of a file, for all formats.

namespace retape::detail {

static_assert(std::endian::native == std::endian::little, "files are written in the host's order");

inline constexpr int64_t bytes_per_thread = int64_t{2} << 20;

/// The size of the elements, or nothing if no tensor can have that shape.
std::optional<int64_t> byte_count(DType dtype, const Shape& shape);

/// Why a layout that a file gives, of numbers that are not negative, cannot show the elements of a
/// contiguous tensor; or null, and then `view_of` may be called with it.
const char* layout_fault(const Tensor& block, const Shape& shape, const Strides& strides,
                         int64_t offset);
Tensor view_of(const Tensor& block, const Shape& shape, const Strides& strides, int64_t offset);

/// Up to `total` bytes from `read`, which gives fewer than it is asked for only at its end. The
/// block grows as they arrive, so a header alone cannot claim memory. `filled` counts them.
Ref<Storage> read_growing(int64_t total, int64_t& filled, FunctionRef<size_t(void*, size_t)> read);

/// Converts a file's bytes to valid elements in place: it puts them in the host's byte order, and
/// makes each bool 0 or 1.
void make_native(const Storage& elements, DType dtype, std::endian order);

/// A tensor's elements in row-major order on the host, copied only if they are not so already.
class PackedElements {
 public:
  explicit PackedElements(const Tensor& tensor)
      : packed_(read_on_host(tensor.detach().contiguous())) {}

  std::string_view bytes() const;

 private:
  Tensor packed_;
};

inline std::string_view bytes_of(const Storage& storage) {
  return {reinterpret_cast<const char*>(storage.data()), storage.bytes()};
}

/// Of up to eight bytes.
uint64_t from_little_endian(std::string_view bytes);
std::string to_little_endian(uint64_t value, int width);

}  // namespace retape::detail
