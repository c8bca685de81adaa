#include "zip/reader.h"

#include <algorithm>

#include "elements.h"
#include "formats.h"
#include "pytorch/advice.h"
#include "pytorch/archive.h"
#include "pytorch/rebuild.h"
#include "pytorch/unpickler.h"
#include "text.h"

namespace retape::detail {
namespace {

std::string folder_in(const ZipReader& archive) {
  if (archive.names().empty()) return "";
  const std::string& first = archive.names().front();
  return first.substr(0, first.find('/') + 1);
}

bool is_exported_program(const ZipReader& archive) {
  return archive.contains(folder_in(archive) + "archive_format") ||
         archive.contains("serialized_exported_program.json");
}

std::endian byte_order(ZipReader& archive, const std::string& name) {
  if (!archive.contains(name)) return std::endian::little;
  const std::string order(bytes_of(*archive.read(name, 255)));
  if (order != "little" && order != "big") {
    archive.source().reject("its byte order is {}", quote(order));
  }
  return order == "big" ? std::endian::big : std::endian::little;
}

/// Whether it is a StateDict that retape saved. Python would have memoized the dict before its
/// mark.
bool is_flat_state(std::string_view pickle, const Value& root) {
  if (!pickle.starts_with("\x80\2}(") || root.kind != Kind::dict) return false;
  for (size_t i = 0; i < root.items.size(); ++i) {
    const Kind kind = root.items[i]->kind;
    if (kind != Kind::text && (i % 2 == 0 || kind != Kind::tensor)) return false;
  }
  return true;
}

}  // namespace

bool is_pytorch(const ZipReader& archive) {
  return archive.contains(folder_in(archive) + "data.pkl") || is_exported_program(archive);
}

Document read_pytorch(ZipReader& archive) {
  const Source& source = archive.source();
  const std::string folder = folder_in(archive);
  if (is_exported_program(archive)) {
    source.reject("it is a .pt2 archive, the program of torch.export; {}", program_advice);
  }
  if (archive.contains(folder + "constants.pkl")) {
    source.reject("it is a TorchScript program; {}", script_advice);
  }
  Document document;
  const Ref<Storage> pickle = archive.read(folder + "data.pkl");
  int64_t position = 0;
  document.root =
      &pickle::parse(Source::memory(source.name(), bytes_of(*pickle)), position, document);

  const auto read = [&](const std::string& key) { return archive.read(folder + "data/" + key); };
  pytorch::Storages storages(source, read, byte_order(archive, folder + "byteorder"));
  pytorch::rebuild(document, source, storages);
  document.is_flat = is_flat_state(bytes_of(*pickle), *document.root);

  if (const std::string name = folder + pytorch::metadata_file; archive.contains(name)) {
    const Ref<Storage> file = archive.read(name);
    document.metadata = read_safetensors(Source::memory(source.name(), bytes_of(*file))).metadata;
  }
  return document;
}

}  // namespace retape::detail
