#include <algorithm>
#include <cstring>

#include "elements.h"
#include "formats.h"
#include "numpy/array.h"
#include "numpy/header.h"
#include "text.h"
#include "values.h"
#include "zip/reader.h"
#include "zip/writer.h"

// A .npy file is a header and the elements, and a .npz file is a ZIP archive of those. There, an
// array of one string stands for metadata. The structure goes into the archive's comment if it
// fits, so that NumPy does not list it among the arrays.

namespace retape::detail {
namespace {

using npy::Header;

constexpr std::string_view ending = ".npy";
constexpr std::string_view structure_comment = "retape-structure: ";

/// The elements must be the rest of the source exactly.
int64_t checked_bytes(const Header& header, const Source& source) {
  const std::optional<int64_t> bytes = npy::array_bytes(header.descr, header.shape);
  if (!bytes) source.reject("its shape {} is larger than a tensor can be", header.shape);
  const int64_t present = source.size() - header.data_start;
  if (*bytes != present) {
    source.reject("the file {}: {} of shape {} takes {} bytes, but there are {}",
                  *bytes > present ? "is truncated" : "goes on after its array",
                  quote(header.descr), header.shape, *bytes, present);
  }
  return *bytes;
}

/// `take` gives a block that starts with so many bytes of the source, from that offset on.
Value array_in(const Source& source, Document& document,
               FunctionRef<Ref<Storage>(int64_t, int64_t)> take) {
  const Header header = npy::read_header(source);
  if (npy::code_of(header.descr) == "O") {
    return unreadable("it holds pickled Python objects; save arrays of numbers");
  }
  if (header.descr.starts_with('[')) {
    return unreadable("it is a structured array; save each field as an array");
  }
  if (!npy::item_size(header.descr)) return lacking_dtype(header.descr);
  Value array = npy::make_array(document, header.descr, header.shape,
                                take(header.data_start, checked_bytes(header, source)));
  array.is_fortran = header.fortran_order;
  return array;
}

std::string header_for(const std::string& name, const Value& value) {
  if (value.kind == Kind::array) return npy::print_header(value.text, npy::shape_of(value));
  RETAPE_CHECK(value.tensor.dtype() != bfloat16, DTypeError,
               "save: {} is bfloat16, which NumPy lacks; convert it to float32, or use safetensors",
               name.empty() ? "the tensor" : "tensor " + quote(name));
  return npy::print_header(npy::descr_of(value.tensor.dtype()), value.tensor.shape());
}

}  // namespace

Document read_npy(const Source& source) {
  Document flat = flat_document();
  add_entry(flat, "", array_in(source, flat, [&](int64_t offset, int64_t bytes) {
              Ref<Storage> elements = Storage::allocate(bytes, Device());
              source.read(offset, elements->data(), bytes);
              return elements;
            }));
  return flat;
}

void write_npy(const Document& document, Sink& sink) {
  const Value* array = document.root;
  if (document.is_flat) {
    RETAPE_CHECK(array->items.size() == 2 && document.metadata.empty(), ValueError,
                 "save: a .npy file holds one tensor and no metadata, got {} and {}; use .npz",
                 array->items.size() / 2, document.metadata.size());
    array = array->items[1];
  }
  RETAPE_CHECK(
      array->tensor.defined() && document.metadata.empty(), ValueError,
      "save: a .npy file holds one tensor or array of numbers, and nothing around it; use .npz");
  RETAPE_CHECK(array->kind == Kind::tensor || npy::to_tensor(*array).defined(), DTypeError,
               "save: load could not read a .npy file of dtype {}; use .npz", quote(array->text));
  sink.append(header_for("", *array));
  sink.append(PackedElements(array->tensor).bytes());
}

Document read_npz(ZipReader& archive) {
  const auto& names = archive.names();
  const auto is_array = [](const std::string& name) { return name.ends_with(ending); };
  if (!names.empty() && std::ranges::none_of(names, is_array)) {
    archive.source().reject("it is a ZIP archive, but not NumPy's or PyTorch's: it has {}",
                            quote(names[0]));
  }
  Document flat = flat_document();
  for (const std::string& name : names) {
    if (!is_array(name)) {
      add_entry(flat, name, unreadable("it is a file in the archive, but no array"));
      continue;
    }
    Ref<Storage> file = archive.read(name);
    const Source source =
        Source::memory(archive.source().name() + ": " + quote(name), bytes_of(*file));
    Value array = array_in(source, flat, [&](int64_t offset, int64_t bytes) {
      // Moving the elements over the header aligns them without a second block.
      std::memmove(file->data(), file->data() + offset, bytes);
      return file;
    });
    std::string key = name.substr(0, name.size() - ending.size());
    if (auto text = array.kind == Kind::array ? npy::to_text(array) : std::nullopt) {
      flat.metadata.emplace_back(std::move(key), std::move(*text));
    } else {
      add_entry(flat, std::move(key), std::move(array));
    }
  }
  if (const std::string comment = archive.comment(); comment.starts_with(structure_comment)) {
    flat.metadata.emplace_back(structure_key, comment.substr(structure_comment.size()));
  }
  return flat;
}

void write_npz(const Document& flat, Sink& sink, bool compress) {
  ZipWriter archive(sink, compress);
  const auto& items = flat.root->items;
  for (size_t i = 0; i < items.size(); i += 2) {
    const std::string& name = items[i]->text;
    archive.add(name + std::string(ending), header_for(name, *items[i + 1]), items[i + 1]->tensor);
  }
  std::string comment;
  for (const auto& [key, text] : flat.metadata) {
    if (key == structure_key &&
        structure_comment.size() + text.size() <= ZipWriter::longest_comment) {
      comment = std::string(structure_comment) + text;
      continue;
    }
    RETAPE_CHECK(!text.ends_with('\0'), ValueError,
                 "save: metadata {} ends in a NUL, which NumPy takes for padding", quote(key));
    const std::string characters = recode(text, "UTF-8", "UTF-32LE").value().text;
    archive.add(key + std::string(ending),
                npy::print_header(fmt::format("<U{}", characters.size() / 4), {}) + characters);
  }
  archive.finish(comment);
}

}  // namespace retape::detail
