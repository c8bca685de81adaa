#include <unordered_set>

#include "foreign.h"
#include "formats.h"
#include "retape/io/files.h"
#include "text.h"
#include "values.h"

namespace retape {
namespace {

using detail::Document;
using detail::quote;

FileFormat format_for(const std::string& path, const SaveOptions& options, FileFormat usual) {
  if (options.format) return *options.format;
  const size_t dot = path.rfind('.');
  const std::string ending = dot == std::string::npos ? "" : detail::lowercase(path.substr(dot));
  if (ending == ".safetensors") return FileFormat::safetensors;
  if (ending == ".npy") return FileFormat::npy;
  if (ending == ".npz") return FileFormat::npz;
  if (ending == ".pt" || ending == ".pth") return FileFormat::pytorch;
  RETAPE_CHECK(!detail::is_foreign_ending(ending), ValueError,
               "save: {}: {} names a format that save does not write; end the path in .pt, "
               ".safetensors, .npz or .npy, or set the option format",
               path, ending);
  return usual;
}

void check_text(const std::string& text) {
  RETAPE_CHECK(detail::is_utf8(text), ValueError, "save: names and metadata must be UTF-8, got {}",
               quote(text));
}

void check_names(const Document& document, FileFormat format) {
  std::unordered_set<std::string_view> names;
  const auto& items = document.root->items;
  for (size_t i = 0; document.is_flat && i < items.size(); i += 2) {
    const std::string& name = items[i]->text;
    check_text(name);
    RETAPE_CHECK(items[i + 1]->kind != detail::Kind::unreadable, IoError,
                 "save: {} would be lost, so erase it first. It could not be read: {}", quote(name),
                 items[i + 1]->text);
    names.insert(name);
  }
  for (const auto& [key, text] : document.metadata) {
    check_text(key);
    check_text(text);
    RETAPE_CHECK(key != detail::structure_key, ValueError,
                 "save: retape keeps the metadata {} for itself", quote(key));
    RETAPE_CHECK(format == FileFormat::safetensors || !names.contains(key), ValueError,
                 "save: {} names both a tensor and metadata, which only safetensors keeps apart",
                 quote(key));
  }
}

void write_flat(const Document& flat, detail::Sink& sink, FileFormat format, bool compress) {
  return format == FileFormat::npz ? write_npz(flat, sink, compress)
                                   : write_safetensors(flat, sink);
}

void write_any(const Document& document, detail::Sink& sink, FileFormat format, bool compress) {
  RETAPE_CHECK(!compress || format == FileFormat::npz, ValueError,
               "save: only .npz files can be compressed");
  check_names(document, format);
  switch (format) {
    case FileFormat::safetensors:
    case FileFormat::npz:
      if (document.is_flat) return write_flat(document, sink, format, compress);
      return write_flat(with_flat_names(document), sink, format, compress);
    case FileFormat::npy: return write_npy(document, sink);
    case FileFormat::pytorch: return write_pytorch(document, sink);
  }
  detail::fail<ValueError>("save: {} is no FileFormat", static_cast<int>(format));
}

void to_file(const Document& document, const std::string& path, const SaveOptions& options,
             FileFormat usual) {
  const FileFormat format = format_for(path, options, usual);
  detail::AtomicFile file("save", path);
  write_any(document, file, format, options.compress);
  file.commit();
}

std::string to_bytes(const Document& document, const SaveOptions& options, FileFormat usual) {
  detail::MemorySink memory;
  write_any(document, memory, options.format.value_or(usual), options.compress);
  return memory.take();
}

}  // namespace

void detail::save_document(const Document& document, const std::string& path,
                           const SaveOptions& options) {
  to_file(document, path, options, FileFormat::pytorch);
}

std::string detail::document_to_bytes(const Document& document, const SaveOptions& options) {
  return to_bytes(document, options, FileFormat::pytorch);
}

void save(const StateDict& state, const std::string& path, const SaveOptions& options) {
  to_file(detail::as_document(state), path, options, FileFormat::safetensors);
}

void save(const Tensor& tensor, const std::string& path, const SaveOptions& options) {
  RETAPE_CHECK(tensor.defined(), ValueError, "save: the tensor is undefined");
  save(StateDict{{"", tensor}}, path, options);
}

std::string save_to_bytes(const StateDict& state, const SaveOptions& options) {
  return to_bytes(detail::as_document(state), options, FileFormat::safetensors);
}

}  // namespace retape
