#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/error.h"
#include "retape/core/tensor.h"
#include "retape/io/files.h"
#include "retape/io/state_dict.h"

// All that a file holds, as inert data. Every format is read into this and written from it. C++
// programs see it flattened to a StateDict, and Python turns it into objects.

namespace retape::detail {

/// Of a pickle's opcodes, or of the values in a JSON text. A writer counts what its reader will.
inline constexpr int64_t most_values = 20'000'000;

/// How many values may lie above one. A writer refuses more, and to a reader they are unreadable.
inline constexpr int deepest_value = 200;
inline std::string too_deep() {
  return fmt::format("it is nested more than {} deep", deepest_value);
}

enum class Kind : uint8_t {
  none,
  boolean,
  integer,
  big_integer,  ///< its text is the bytes of its two's complement, the lowest first
  real,
  text,  ///< UTF-8, in which Python may have left surrogates
  bytes,
  tuple,
  list,
  dict,     ///< its items are keys and values in turn
  tensor,   ///< its one item, if it has any, is a dict of Python attributes
  array,    ///< NumPy's: its text is the dtype ("<f4"), its items the sizes, its tensor the bytes
  global,   ///< its text names something in a Python module, such as "torch.float32"
  object,   ///< its text names what Python would call to make it, and its items are the Parts
  storage,  ///< its one item is the tuple by which a PyTorch file refers to a tensor's memory
  unreadable,  ///< its text is the reason
};

/// One of Python's values.
struct Value {
  /// An object's items: a tuple for the call, a list and a dict to add to it, and its attributes.
  enum Part : uint8_t { arguments, appended, entries, state };

  Kind kind = Kind::none;
  bool is_shared = false;      ///< tells a writer that it stands in several places
  bool requires_grad = false;  ///< of a tensor
  bool is_parameter = false;   ///< of a tensor
  bool is_scalar = false;      ///< of an array, such as numpy.float32(1)
  bool is_fortran = false;     ///< of an array that was read
  int64_t integer = 0;
  double real = 0;
  std::string text = {};
  Tensor tensor = {};
  std::vector<Value*> items = {};
};

/// The values lie side by side, so that no nesting can make their destruction recurse.
struct Document {
  Document() = default;
  // NOLINTNEXTLINE(performance-noexcept-move-constructor): moving a deque allocates
  Document(Document&&) = default;
  Document& operator=(Document&&) = default;

  Value* add(Value value) { return &values.emplace_back(std::move(value)); }

  std::string name;  ///< the call and the path, which open a message about it
  std::deque<Value> values;
  Value* root = nullptr;
  /// The root is a dict of dotted names, and the file does not say what nesting they stand for.
  bool is_flat = false;
  /// Why a flat document lacks the nesting that its file was saved with, if it does.
  std::string lost_nesting;
  std::vector<StateDict::Note> metadata;
};

/// As `load` and `load_from_bytes`, but they keep the nesting.
RETAPE_API Document load_document(const std::string& path, const LoadOptions& options);
RETAPE_API Document document_from_bytes(std::string_view bytes);

/// As `save` and `save_to_bytes`, but PyTorch's format is the default.
RETAPE_API void save_document(const Document& document, const std::string& path,
                              const SaveOptions& options);
RETAPE_API std::string document_to_bytes(const Document& document, const SaveOptions& options);

/// Gives each tensor, number and string the dotted path to it as its name. Throws IoError if the
/// document is one unreadable value.
RETAPE_API StateDict flatten(const Document& document);
/// The flat document of a state.
RETAPE_API Document as_document(const StateDict& state);

/// A dict's key as a part of a dotted name. One that has no short spelling goes by its position.
RETAPE_API std::string key_name(const Value& key, size_t position);
/// The list or dict that an object of an unknown class was filled as, or null.
RETAPE_API const Value* container_in(const Value& object);
/// Why an object or a global of an unknown name is unreadable, and what to do about it.
RETAPE_API std::string why_unreadable(const Value& value);

}  // namespace retape::detail
