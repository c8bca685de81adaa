#pragma once

#include <bit>
#include <map>
#include <optional>
#include <string>

#include "retape/core/function_ref.h"
#include "retape/io/detail/document.h"
#include "retape/io/detail/source.h"

// A pickle refers to a tensor's memory by the tuple ("storage", class, key, device, element count).
// Before PyTorch 1.6 it had a sixth item, which could make it a view of a part.

namespace retape::detail::pytorch {

/// Such as "torch.FloatStorage".
std::string storage_class(DType dtype);
/// The bytes of an element, for every class of storage that PyTorch has.
std::optional<int64_t> element_size_in(std::string_view storage_class);

struct StorageReference {
  std::string storage_class;
  std::string key;
  int64_t count = 0;
  int64_t view_offset = 0;
};

/// Nothing if the value is no such reference.
std::optional<StorageReference> storage_reference(const Value& value);

/// The bytes of the storage with a key.
using ReadStorage = FunctionRef<Ref<Storage>(const std::string& key)>;

/// Reads each storage once, when a tensor first needs it.
class Storages {
 public:
  Storages(const Source& source, ReadStorage read, std::endian order)
      : source_(source), read_(read), order_(order) {}

  /// All its elements, as a tensor or else as an unreadable value. An untyped storage has the
  /// `dtype` that its tensor names, such as "torch.uint16".
  Value elements(const StorageReference& reference, std::string_view dtype);

 private:
  struct Known {
    std::string type;
    int64_t count = 0;
    Tensor elements;
  };

  const Source& source_;
  ReadStorage read_;
  std::endian order_;
  std::map<std::string, Known> known_;
};

}  // namespace retape::detail::pytorch
