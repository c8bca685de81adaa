#include <algorithm>
#include <numeric>

#include "elements.h"
#include "formats.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "retape/core/threads.h"
#include "safetensors/header.h"
#include "text.h"

// The format: the length of a JSON header in eight bytes, the header, and then the row-major
// elements of each tensor with no gap between them. All of it is little-endian.

namespace retape::detail {
namespace {

using safetensors::Entry;
using safetensors::Header;

constexpr int length_bytes = 8;
constexpr uint64_t longest_header = 100'000'000;

// In the order of DType. The format has no name for complex128.
constexpr std::string_view dtype_names[] = {"BOOL", "U8",   "I8",  "I16", "I32", "I64",
                                            "F16",  "BF16", "F32", "F64", "C64"};

DType dtype_in(const Entry& entry, const Source& source) {
  const auto* found = std::ranges::find(dtype_names, entry.dtype);
  if (found == std::end(dtype_names)) {
    source.reject("tensor {} has dtype {}, which retape lacks", quote(entry.name),
                  quote(entry.dtype));
  }
  return static_cast<DType>(found - dtype_names);
}

/// Gives the entries by their place in the data, which they must cover exactly.
std::vector<const Entry*> check_layout(const Header& header, int64_t start, const Source& source) {
  std::vector<const Entry*> placed;
  for (const Entry& entry : header.entries) {
    const DType dtype = dtype_in(entry, source);
    if (byte_count(dtype, entry.shape) != entry.end - entry.begin) {
      source.reject("tensor {} is {} of shape {}, which does not match its bytes {} to {}",
                    quote(entry.name), dtype, entry.shape, entry.begin, entry.end);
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
Tensor tensor_for(const Entry& entry, int64_t start, const Source& source) {
  const DType dtype = dtype_in(entry, source);
  Ref<Storage> shared =
      source.share(start + entry.begin, entry.end - entry.begin, element_size(dtype));
  if (!shared || entry.begin == entry.end) return make_empty(entry.shape, dtype, Device());
  return make_over(std::move(shared), dtype, entry.shape, contiguous_strides(entry.shape), 0);
}

StateDict allocate_state(const Header& header, int64_t start, const Source& source) {
  StateDict state;
  for (const auto& [key, text] : header.notes) {
    if (state.metadata(key)) source.reject("its metadata has {} twice", quote(key));
    state.set_metadata(key, text);
  }
  for (const Entry& entry : header.entries) {
    if (state.contains(entry.name)) source.reject("it has two tensors named {}", quote(entry.name));
    state.set(entry.name, tensor_for(entry, start, source));
  }
  return state;
}

Entry entry_for(const std::string& name, const Tensor& tensor) {
  RETAPE_CHECK(name != safetensors::metadata_key, ValueError,
               "save: safetensors keeps the name {} for itself", quote(name));
  RETAPE_CHECK(tensor.dtype() != complex128, DTypeError,
               "save: tensor {} is complex128, which safetensors cannot hold; use .npz or .pt",
               quote(name));
  return {name, std::string(dtype_names[static_cast<int>(tensor.dtype())]), tensor.shape()};
}

}  // namespace

StateDict read_safetensors(const Source& source) {
  const uint64_t length = from_little_endian(source.text(0, length_bytes, "its header"));
  if (length > longest_header) {
    source.reject("its header claims {} bytes, and the limit is {}", length, longest_header);
  }
  const int64_t start = length_bytes + static_cast<int64_t>(length);
  const Header header = safetensors::parse_header(
      source.text(length_bytes, start - length_bytes, "its header"), source);
  const std::vector<const Entry*> placed = check_layout(header, start, source);
  StateDict state = allocate_state(header, start, source);

  // Threads share out the bytes rather than the tensors, whose sizes differ widely.
  parallel_for(source.size() - start, bytes_per_thread, [&](int64_t begin, int64_t end) {
    for (const Entry* entry : placed) {
      const int64_t from = std::max(begin, entry->begin);
      const int64_t to = std::min(end, entry->end);
      if (from >= to || state[entry->name].impl().storage->is_borrowed()) continue;
      auto* elements = static_cast<char*>(state[entry->name].data_ptr());
      source.read(start + from, elements + (from - entry->begin), to - from);
    }
  });
  for (const auto& [name, tensor] : state) {
    make_native(*tensor.impl().storage, tensor.dtype(), std::endian::little);
  }
  return state;
}

void write_safetensors(const StateDict& state, Sink& sink) {
  Header header{.entries = {}, .notes = state.metadata()};
  for (const auto& [name, tensor] : state) header.entries.push_back(entry_for(name, tensor));

  // The header keeps the caller's order. In the data wider dtypes go first, which aligns them all.
  const auto tensor_at = [&](int64_t i) -> const Tensor& { return state.begin()[i].tensor; };
  std::vector<int64_t> order(state.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](int64_t i) { return std::pair(-tensor_at(i).element_size(), i); });
  int64_t covered = 0;
  for (const int64_t i : order) {
    Entry& entry = header.entries[i];
    const auto bytes = byte_count(tensor_at(i).dtype(), entry.shape);
    RETAPE_CHECK(bytes && !__builtin_add_overflow(covered, *bytes, &entry.end), ShapeError,
                 "save: tensor {} is more bytes than 64 bits can count", quote(entry.name));
    entry.begin = std::exchange(covered, entry.end);
  }

  std::string json = safetensors::print_header(header);
  json.append(-json.size() % length_bytes, ' ');
  RETAPE_CHECK(json.size() <= longest_header, ValueError,
               "save: the names and metadata take {} bytes, and the limit of safetensors is {}",
               json.size(), longest_header);
  sink.append(to_little_endian(json.size(), length_bytes) + json);
  for (const int64_t i : order) sink.append(PackedElements(tensor_at(i)).bytes());
}

}  // namespace retape::detail
