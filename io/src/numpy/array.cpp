#include "numpy/array.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "elements.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "text.h"

namespace retape::detail::npy {
namespace {

// In the order of DType.
constexpr std::string_view type_codes[] = {"b1", "u1", "i1", "i2", "i4", "i8",
                                           "f2", "",   "f4", "f8", "c8", "c16"};

/// Each element of `width` bytes in one of `wide_width`, in the host's order. Filling the upper
/// bytes with zeros keeps an unsigned value.
Ref<Storage> converted(std::string_view bytes, size_t width, size_t wide_width, bool swap) {
  const size_t count = bytes.size() / width;
  Ref<Storage> result = Storage::allocate(count * wide_width, Device());
  auto* out = reinterpret_cast<char*>(result->data());
  std::fill_n(out, result->bytes(), '\0');
  for (size_t i = 0; i < count; ++i, out += wide_width) {
    std::memcpy(out, bytes.data() + i * width, width);
    if (swap) std::reverse(out, out + width);
  }
  return result;
}

}  // namespace

std::string_view code_of(std::string_view descr) {
  return descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
}

std::string descr_of(DType dtype) {
  if (dtype == bfloat16) return "";
  return fmt::format("{}{}", element_size(dtype) == 1 ? '|' : '<',
                     type_codes[static_cast<int>(dtype)]);
}

std::optional<int64_t> item_size(std::string_view descr) {
  const std::string_view code = code_of(descr);
  if (code.find_first_of("biufcSU") != 0) return std::nullopt;
  uint32_t size = 0;
  const auto [end, error] = std::from_chars(code.begin() + 1, code.end(), size);
  if (error != std::errc() || end != code.end()) return std::nullopt;
  return int64_t{size} * (code[0] == 'U' ? 4 : 1);
}

std::optional<int64_t> array_bytes(std::string_view descr, const Shape& shape) {
  const std::optional<int64_t> size = item_size(descr);
  const std::optional<int64_t> count = byte_count(uint8, shape);
  int64_t bytes = 0;
  if (!size || !count || __builtin_mul_overflow(*size, *count, &bytes)) {
    return std::nullopt;
  }
  return bytes;
}

Value make_array(Document& document, std::string descr, const Shape& shape, Ref<Storage> elements) {
  const int64_t bytes = array_bytes(descr, shape).value();
  Value array = {.kind = Kind::array,
                 .text = std::move(descr),
                 .tensor = make_over(std::move(elements), uint8, bytes, 1, 0)};
  for (const int64_t size : shape) {
    array.items.push_back(document.add({.kind = Kind::integer, .integer = size}));
  }
  return array;
}

Shape shape_of(const Value& array) {
  Shape shape;
  for (const Value* size : array.items) shape.push_back(size->integer);
  return shape;
}

Tensor to_tensor(const Value& array) {
  const std::string_view code = code_of(array.text);
  const bool widens = code == "u2" || code == "u4";
  const auto* found = std::ranges::find(type_codes, !widens ? code : code == "u2" ? "i4" : "i8");
  if (found == std::end(type_codes)) return {};
  const auto dtype = static_cast<DType>(found - type_codes);

  Ref<Storage> elements = array.tensor.impl().storage;
  const bool swap = array.text.starts_with('>');
  const size_t width = element_size(to_real(dtype));
  if (widens || swap || reinterpret_cast<uintptr_t>(elements->data()) % width != 0) {
    elements =
        converted(PackedElements(array.tensor).bytes(), widens ? width / 2 : width, width, swap);
  }
  make_native(*elements, dtype, std::endian::native);

  const Shape shape = shape_of(array);
  Shape sizes = shape;
  if (array.is_fortran) std::ranges::reverse(sizes);
  Strides strides = contiguous_strides(sizes);
  if (array.is_fortran) std::ranges::reverse(strides);
  return make_over(std::move(elements), dtype, shape, strides, 0);
}

std::optional<std::string> to_text(const Value& array) {
  if (!code_of(array.text).starts_with('U') || !array.items.empty()) return std::nullopt;
  const char* encoding = array.text.starts_with('>') ? "UTF-32BE" : "UTF-32LE";
  const Recoded string = recode(PackedElements(array.tensor).bytes(), encoding, "UTF-8").value();
  if (!string.whole) return std::nullopt;
  return string.text.substr(0, string.text.find_last_not_of('\0') + 1);  // NumPy pads with NULs
}

}  // namespace retape::detail::npy
