#include <algorithm>
#include <filesystem>

#include "foreign.h"
#include "formats.h"
#include "retape/io/files.h"
#include "zip/reader.h"

namespace retape {
namespace {

using detail::Document;
using detail::Source;

/// Nothing for JSON, which may be an index of shards.
std::optional<Document> read_whole(const Source& source) {
  const std::string front = source.text(0, std::min<int64_t>(source.size(), 300), "its header");
  // This comes first, since the length before the brace can spell the start of another format.
  if (front.size() > 8 && front[7] == '\0' && front[8] == '{') {
    return with_nesting(read_safetensors(source));
  }
  if (front.starts_with("\x93NUMPY")) return read_npy(source);
  if (front.starts_with("PK\3\4") || front.starts_with("PK\5\6")) {
    detail::ZipReader archive(source);
    return is_pytorch(archive) ? read_pytorch(archive) : with_nesting(read_npz(archive));
  }
  if (detail::is_legacy_pytorch(front)) return read_legacy_pytorch(source);
  if (front.size() <= 8) {
    source.reject("the file is truncated, or no file of tensors: it has {} bytes", front.size());
  }
  // An editor may have put a BOM in front.
  const size_t start = front.find_first_not_of("\xef\xbb\xbf \t\r\n");
  if (start != std::string::npos && front[start] == '{') return std::nullopt;
  source.reject("{}", detail::describe_foreign(front));
}

/// `path` is empty for a source in memory.
Document read_any(const Source& source, const std::string& path, const LoadOptions& options) {
  std::optional<Document> document = read_whole(source);
  if (!document) {
    document = read_shards(source, path, [&](const std::string& shard_path) {
      Source shard = Source::file("load", shard_path);
      if (options.mmap) shard.map();
      std::optional<Document> whole = read_whole(shard);
      if (!whole) shard.reject("it is JSON, but an index lists it as a shard");
      whole->name = shard.name();
      return std::move(*whole);
    });
  }
  document->name = source.name();
  return std::move(*document);
}

}  // namespace

Document detail::load_document(const std::string& path, const LoadOptions& options) {
  std::error_code ignored;  // Opening the file reports it.
  RETAPE_CHECK(
      !std::filesystem::is_directory(path, ignored), IoError,
      "load: {}: Is a directory; name a file in it, such as model.safetensors or its index.json",
      path);
  Source source = Source::file("load", path);
  if (options.mmap) source.map();
  return read_any(source, path, options);
}

Document detail::document_from_bytes(std::string_view bytes) {
  return read_any(Source::memory("load_from_bytes", bytes), "", {});
}

StateDict load(const std::string& path, const LoadOptions& options) {
  return flatten(detail::load_document(path, options));
}

Tensor load_tensor(const std::string& path) {
  const Document document = read_any(Source::file("load_tensor", path), path, {});
  const StateDict state = flatten(document);
  RETAPE_CHECK(state.unreadable().empty(), IoError, R"({}: "{}" cannot be read: {})", document.name,
               state.unreadable()[0].first, state.unreadable()[0].second);
  RETAPE_CHECK(state.size() == 1, IoError, "{}: it has {} tensors, not one; use load",
               document.name, state.size());
  return state.begin()->tensor;
}

StateDict load_from_bytes(std::string_view bytes) {
  return flatten(detail::document_from_bytes(bytes));
}

}  // namespace retape
