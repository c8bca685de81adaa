#include "pytorch/storages.h"

#include <algorithm>

#include "elements.h"
#include "numpy/array.h"
#include "retape/core/make.h"
#include "text.h"
#include "values.h"

namespace retape::detail::pytorch {
namespace {

constexpr size_t longest_key = 255;
constexpr std::string_view untyped_class = "torch.storage.UntypedStorage";

// In the order of DType.
constexpr std::string_view storage_classes[dtype_count] = {
    "torch.BoolStorage",   "torch.ByteStorage",         "torch.CharStorage",
    "torch.ShortStorage",  "torch.IntStorage",          "torch.LongStorage",
    "torch.HalfStorage",   "torch.BFloat16Storage",     "torch.FloatStorage",
    "torch.DoubleStorage", "torch.ComplexFloatStorage", "torch.ComplexDoubleStorage"};

std::optional<DType> dtype_in(std::string_view storage_class) {
  const auto* found = std::ranges::find(storage_classes, storage_class);
  if (found == std::end(storage_classes)) return std::nullopt;
  return static_cast<DType>(found - storage_classes);
}

bool is_count(const Value* value) { return value->kind == Kind::integer && value->integer >= 0; }

}  // namespace

std::string storage_class(DType dtype) {
  return std::string(storage_classes[static_cast<int>(dtype)]);
}

std::optional<int64_t> element_size_in(std::string_view storage_class) {
  if (const auto dtype = dtype_in(storage_class)) return element_size(*dtype);
  if (storage_class == "torch.QInt32Storage") return 4;
  if (storage_class == untyped_class || storage_class.starts_with("torch.Q")) return 1;
  return std::nullopt;
}

std::optional<StorageReference> storage_reference(const Value& value) {
  if (value.kind != Kind::storage) return std::nullopt;
  const auto& fields = value.items[0]->items;
  if (fields.size() < 5 || fields[0]->text != "storage" || fields[1]->kind != Kind::global ||
      fields[2]->text.size() > longest_key || !is_count(fields[4])) {
    return std::nullopt;
  }
  StorageReference reference = {fields[1]->text, fields[2]->text, fields[4]->integer};
  if (fields.size() > 5 && fields[5]->kind != Kind::none) {
    const auto& view = fields[5]->items;  // its key, offset and element count
    if (view.size() != 3 || !is_count(view[1])) return std::nullopt;
    reference.view_offset = view[1]->integer;
  }
  return reference;
}

Value Storages::elements(const StorageReference& reference, std::string_view dtype) {
  const auto& [storage_class, key, count, view_offset] = reference;
  const std::optional<DType> typed = dtype_in(storage_class);
  const bool widens =
      storage_class == untyped_class && (dtype == "torch.uint16" || dtype == "torch.uint32");
  if (!typed && !widens) return lacking_dtype(dtype.empty() ? storage_class : dtype);
  const std::string type = typed ? storage_class : std::string(dtype);

  Known& known = known_[key];
  if (!known.elements.defined()) {
    Ref<Storage> bytes = read_(key);
    if (byte_count(typed.value_or(uint8), count) != static_cast<int64_t>(bytes->bytes())) {
      source_.reject("storage {} has a size that is not that of its bytes", quote(key));
    }
    known = {type, count, {}};
    if (typed) {
      make_native(*bytes, *typed, order_);
      known.elements = make_over(std::move(bytes), *typed, count, 1, 0);
    } else {
      const int64_t width = dtype == "torch.uint16" ? 2 : 4;
      const std::string descr = fmt::format("{}u{}", order_ == std::endian::big ? '>' : '<', width);
      Document sizes;
      known.elements =
          npy::to_tensor(npy::make_array(sizes, descr, count / width, std::move(bytes)));
    }
  }
  // PyTorch lets dtypes share a storage only if it is empty.
  if (count == 0 && known.count == 0) {
    const DType wide = dtype == "torch.uint16" ? int32 : int64;
    return {.kind = Kind::tensor, .tensor = make_empty(0, typed.value_or(wide), Device())};
  }
  if (known.type != type || known.count != count) {
    source_.reject("one tensor disagrees with another about their storage {}", quote(key));
  }
  return {.kind = Kind::tensor, .tensor = known.elements};
}

}  // namespace retape::detail::pytorch
