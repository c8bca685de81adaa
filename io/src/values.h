#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "retape/core/make.h"
#include "retape/io/detail/document.h"

// What the formats share about the values of a Document.

namespace retape::detail {

/// The metadata in which a format of flat names carries the nesting.
inline constexpr const char* structure_key = "retape-structure";

inline Value unreadable(std::string reason) {
  return {.kind = Kind::unreadable, .text = std::move(reason)};
}

/// `dtype` is as the file spells it.
Value lacking_dtype(std::string_view dtype);

/// Starts a flat document, to which `add_entry` then adds.
Document flat_document();
void add_entry(Document& flat, std::string name, Value value);

template <class T>
Tensor scalar_tensor(T number) {
  Tensor tensor = make_empty({}, dtype_of<T>, Device());
  *tensor.data_ptr<T>() = number;
  return tensor;
}

/// A bool, an integer or a float, as a 0-d tensor that holds it exactly.
Tensor number_tensor(const Value& number);
Tensor bytes_tensor(std::string_view bytes);

/// Nothing unless the items are integers that are not negative, and as few as a tensor's dims.
std::optional<Shape> counts_in(const Value& sequence);

}  // namespace retape::detail
