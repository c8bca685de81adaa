#include "elements.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "retape/core/limits.h"
#include "retape/core/make.h"

namespace retape::detail {
namespace {

constexpr int64_t first_allocation = int64_t{1} << 20;

}  // namespace

std::optional<int64_t> byte_count(DType dtype, const Shape& shape) {
  if (shape.size() > max_rank) return std::nullopt;
  // Zeros are left out of the product, since an empty tensor's strides must not overflow either.
  int64_t bytes = element_size(dtype);
  for (const int64_t size : shape) {
    if (size < 0 || (size > 0 && __builtin_mul_overflow(bytes, size, &bytes))) return std::nullopt;
  }
  if (std::ranges::count(shape, 0) == 0) return bytes;
  return bytes / element_size(dtype) <= max_numel ? std::optional<int64_t>(0) : std::nullopt;
}

const char* layout_fault(const Tensor& block, const Shape& shape, const Strides& strides,
                         int64_t offset) {
  if (shape.size() != strides.size()) return "does not have a stride for each size";
  const std::optional<int64_t> bytes = byte_count(block.dtype(), shape);
  if (!bytes || *bytes / block.element_size() > max_numel) return "is larger than a tensor can be";
  // Even an empty tensor's offsets must not overflow in later ops.
  int64_t last = offset;
  bool overflows = false;
  for (int64_t d = 0; d < shape.size(); ++d) {
    int64_t reach = 0;
    overflows |= __builtin_mul_overflow(std::max<int64_t>(shape[d] - 1, 0), strides[d], &reach) ||
                 __builtin_add_overflow(last, reach, &last);
  }
  return overflows || (last >= block.numel() && bytes != 0) ? "reaches beyond its storage"
                                                            : nullptr;
}

Tensor view_of(const Tensor& block, const Shape& shape, const Strides& strides, int64_t offset) {
  if (std::ranges::count(shape, 0) > 0) return make_empty(shape, block.dtype(), Device());
  return alias(block, shape, strides, block.storage_offset() + offset);
}

Ref<Storage> read_growing(int64_t total, int64_t& filled, FunctionRef<size_t(void*, size_t)> read) {
  Ref<Storage> block = Storage::allocate(0, Device());
  for (filled = 0; filled < total;) {
    const int64_t capacity = std::min(total, std::max(first_allocation, 4 * filled));
    Ref<Storage> grown = Storage::allocate(capacity, Device());
    std::memcpy(grown->data(), block->data(), filled);
    block = std::move(grown);
    filled += static_cast<int64_t>(read(block->data() + filled, capacity - filled));
    if (filled < capacity) break;
  }
  return block;
}

void make_native(const Storage& elements, DType dtype, std::endian order) {
  const std::span bytes(elements.data(), elements.bytes());
  if (dtype == bool_) {
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(byte != std::byte{0});
  }
  const size_t width = element_size(to_real(dtype));
  if (order == std::endian::native || width == 1) return;
  for (size_t first = 0; first + width <= bytes.size(); first += width) {
    std::ranges::reverse(bytes.subspan(first, width));
  }
}

std::string_view PackedElements::bytes() const {
  if (packed_.numel() == 0) return "";
  return {static_cast<const char*>(packed_.data_ptr()),
          static_cast<size_t>(packed_.numel() * packed_.element_size())};
}

uint64_t from_little_endian(std::string_view bytes) {
  uint64_t value = 0;
  std::ranges::copy(bytes, reinterpret_cast<char*>(&value));
  return value;
}

std::string to_little_endian(uint64_t value, int width) {
  return {reinterpret_cast<const char*>(&value), static_cast<size_t>(width)};
}

}  // namespace retape::detail
