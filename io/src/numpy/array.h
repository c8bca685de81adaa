#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "retape/core/storage.h"
#include "retape/io/detail/document.h"

// NumPy's arrays as values. A dtype is spelt as NumPy's `descr`: byte order, kind and size, as in
// "<f4". Its code is that without the byte order.

namespace retape::detail::npy {

std::string_view code_of(std::string_view descr);
/// Empty for bfloat16, which NumPy lacks.
std::string descr_of(DType dtype);

/// The bytes of an element. Nothing for a dtype that is not one of numbers or of strings.
std::optional<int64_t> item_size(std::string_view descr);
/// The bytes of all elements, or nothing if there can be no such array.
std::optional<int64_t> array_bytes(std::string_view descr, const Shape& shape);

/// An array over the front of `elements`, which has at least `array_bytes`.
Value make_array(Document& document, std::string descr, const Shape& shape, Ref<Storage> elements);
Shape shape_of(const Value& array);

/// Undefined if retape lacks the dtype. uint16 widens to int32, and uint32 to int64.
Tensor to_tensor(const Value& array);
/// The string of a 0-d array of one, or nothing.
std::optional<std::string> to_text(const Value& array);

}  // namespace retape::detail::npy
