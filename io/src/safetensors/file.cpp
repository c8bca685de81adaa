#include <algorithm>
#include <unordered_set>

#include "elements.h"
#include "formats.h"
#include "numpy/array.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "retape/core/threads.h"
#include "safetensors/header.h"
#include "text.h"
#include "values.h"

// The format: the length of a JSON header in eight bytes, the header, and then the row-major
// elements of each tensor with no gap between them. All of it is little-endian.

namespace retape::detail {
namespace {

using safetensors::Entry;
using safetensors::Header;

constexpr int length_bytes = 8;
constexpr uint64_t longest_header = 100'000'000;

struct Type {
  std::string_view name;
  std::string_view descr;  ///< NumPy's name for it
};

// First in the order of DType, without complex128, and then those that only NumPy's arrays have.
constexpr Type types[] = {{"BOOL", "|b1"}, {"U8", "|u1"},  {"I8", "|i1"},  {"I16", "<i2"},
                          {"I32", "<i4"},  {"I64", "<i8"}, {"F16", "<f2"}, {"BF16", ""},
                          {"F32", "<f4"},  {"F64", "<f8"}, {"C64", "<c8"}, {"U16", "<u2"},
                          {"U32", "<u4"},  {"U64", "<u8"}};

/// Null for a type that nothing here can hold, such as float8.
const Type* type_named(std::string_view name) {
  const Type* found = std::ranges::find(types, name, &Type::name);
  return found == std::end(types) ? nullptr : found;
}

std::optional<DType> dtype_for(const Type& type) {
  const auto dtype = static_cast<DType>(&type - types);
  return dtype < complex128 ? std::optional(dtype) : std::nullopt;
}

bool matches_its_bytes(const Entry& entry) {
  const Type* type = type_named(entry.dtype);
  if (!type) return entry.begin <= entry.end;
  const std::optional<DType> dtype = dtype_for(*type);
  return entry.end - entry.begin ==
         (dtype ? byte_count(*dtype, entry.shape) : npy::array_bytes(type->descr, entry.shape));
}

/// Gives the entries by their place in the data, which they must cover exactly.
std::vector<const Entry*> check_layout(const Header& header, int64_t start, const Source& source) {
  std::vector<const Entry*> placed;
  for (const Entry& entry : header.entries) {
    if (!matches_its_bytes(entry)) {
      source.reject("tensor {} is {} of shape {}, which does not match its bytes {} to {}",
                    quote(entry.name), quote(entry.dtype), entry.shape, entry.begin, entry.end);
    }
    placed.push_back(&entry);
  }
  std::ranges::sort(placed, {}, [](const Entry* e) { return std::pair(e->begin, e->end); });
  int64_t covered = 0;
  for (const Entry* entry : placed) {
    if (entry->begin != covered) {
      source.reject("tensor {} starts at byte {} of the data, but those before it end at {}",
                    quote(entry->name), entry->begin, covered);
    }
    source.require(start + covered, entry->end - covered, "tensor " + quote(entry->name));
    covered = entry->end;
  }
  if (const int64_t extra = source.size() - start - covered; extra > 0) {
    source.reject("the file goes on for {} bytes after its last tensor", extra);
  }
  return placed;
}

/// Over the file's own bytes if it is mapped, and otherwise still to be filled.
Value value_for(const Entry& entry, int64_t start, const Source& source, Document& document) {
  const Type* type = type_named(entry.dtype);
  if (!type) return lacking_dtype(entry.dtype);
  const std::optional<DType> dtype = dtype_for(*type);
  const int64_t bytes = entry.end - entry.begin;
  if (!dtype) {
    return npy::make_array(document, std::string(type->descr), entry.shape,
                           Storage::allocate(bytes, Device()));
  }
  Ref<Storage> shared = source.share(start + entry.begin, bytes, element_size(*dtype));
  return {.kind = Kind::tensor,
          .tensor = !shared || bytes == 0 ? make_empty(entry.shape, *dtype, Device())
                                          : make_over(std::move(shared), *dtype, entry.shape,
                                                      contiguous_strides(entry.shape), 0)};
}

Document allocate_document(const Header& header, int64_t start, const Source& source) {
  std::unordered_set<std::string_view> names;
  for (const auto& [key, text] : header.notes) {
    if (!names.insert(key).second) source.reject("its metadata has {} twice", quote(key));
  }
  names.clear();
  Document flat = flat_document();
  flat.metadata = header.notes;
  for (const Entry& entry : header.entries) {
    if (!names.insert(entry.name).second) {
      source.reject("it has two tensors named {}", quote(entry.name));
    }
    add_entry(flat, entry.name, value_for(entry, start, source, flat));
  }
  return flat;
}

/// Its `end` is its size. An array of a dtype that the format lacks is written as its bytes.
Entry entry_for(const std::string& name, const Value& value) {
  const Tensor& tensor = value.tensor;
  RETAPE_CHECK(name != safetensors::metadata_key, ValueError,
               "save: safetensors keeps the name {} for itself", quote(name));
  RETAPE_CHECK(tensor.dtype() != complex128, DTypeError,
               "save: tensor {} is complex128, which safetensors cannot hold; use .npz or .pt",
               quote(name));
  const std::optional<int64_t> bytes = byte_count(tensor.dtype(), tensor.shape());
  RETAPE_CHECK(bytes, ShapeError, "save: tensor {} is more bytes than 64 bits can count",
               quote(name));
  const Type* type = std::ranges::find(types, value.text, &Type::descr);
  if (value.kind == Kind::array && type != std::end(types)) {
    return {name, std::string(type->name), npy::shape_of(value), 0, *bytes};
  }
  return {name, std::string(types[static_cast<int>(tensor.dtype())].name), tensor.shape(), 0,
          *bytes};
}

int64_t alignment_of(const Entry& entry) {
  return npy::item_size(type_named(entry.dtype)->descr).value_or(element_size(bfloat16));
}

}  // namespace

Document read_safetensors(const Source& source) {
  const uint64_t length = from_little_endian(source.text(0, length_bytes, "its header"));
  if (length > longest_header) {
    source.reject("its header claims {} bytes, and the limit is {}", length, longest_header);
  }
  const int64_t start = length_bytes + static_cast<int64_t>(length);
  const Header header = safetensors::parse_header(
      source.text(length_bytes, start - length_bytes, "its header"), source);
  const std::vector<const Entry*> placed = check_layout(header, start, source);
  Document flat = allocate_document(header, start, source);
  const auto tensor_of = [&](const Entry& entry) -> const Tensor& {
    return flat.root->items[2 * (&entry - header.entries.data()) + 1]->tensor;
  };

  // Threads share out the bytes rather than the tensors, whose sizes differ widely.
  parallel_for(source.size() - start, bytes_per_thread, [&](int64_t begin, int64_t end) {
    for (const Entry* entry : placed) {
      const int64_t from = std::max(begin, entry->begin);
      const int64_t to = std::min(end, entry->end);
      const Tensor& tensor = tensor_of(*entry);
      if (from >= to || !tensor.defined() || tensor.impl().storage->is_borrowed()) continue;
      auto* elements = static_cast<char*>(tensor.data_ptr());
      source.read(start + from, elements + (from - entry->begin), to - from);
    }
  });
  for (const Entry& entry : header.entries) {
    const Tensor& tensor = tensor_of(entry);
    if (tensor.defined()) make_native(*tensor.impl().storage, tensor.dtype(), std::endian::little);
  }
  return flat;
}

void write_safetensors(const Document& flat, Sink& sink) {
  const auto& items = flat.root->items;
  Header header{.entries = {}, .notes = flat.metadata};
  std::vector<std::pair<int64_t, size_t>> order;
  for (size_t i = 0; i < items.size(); i += 2) {
    header.entries.push_back(entry_for(items[i]->text, *items[i + 1]));
    order.emplace_back(-alignment_of(header.entries.back()), i / 2);
  }

  // The header keeps the caller's order. In the data wider dtypes go first, which aligns them all.
  std::ranges::sort(order);
  int64_t covered = 0;
  for (const auto& [rank, i] : order) {
    Entry& entry = header.entries[i];
    RETAPE_CHECK(!__builtin_add_overflow(covered, entry.end, &entry.end), ShapeError,
                 "save: the tensors are more bytes than 64 bits can count");
    entry.begin = std::exchange(covered, entry.end);
  }

  std::string json = safetensors::print_header(header);
  json.append(-json.size() % length_bytes, ' ');
  RETAPE_CHECK(json.size() <= longest_header, ValueError,
               "save: the names and metadata take {} bytes, and the limit of safetensors is {}",
               json.size(), longest_header);
  sink.append(to_little_endian(json.size(), length_bytes) + json);
  for (const auto& [rank, i] : order) sink.append(PackedElements(items[2 * i + 1]->tensor).bytes());
}

}  // namespace retape::detail
