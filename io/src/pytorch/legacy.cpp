#include <map>

#include "elements.h"
#include "formats.h"
#include "pytorch/rebuild.h"
#include "pytorch/unpickler.h"
#include "text.h"

// Before PyTorch 1.6 a file was five pickles in a row: a magic number, a version, facts about the
// system, the object, and the keys of its storages. Then came each storage in the order of those
// keys, as an element count in eight bytes and the elements, all little-endian.

namespace retape::detail {
namespace {

constexpr std::string_view legacy_magic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
constexpr int64_t legacy_version = 1001;

struct Extent {
  int64_t offset;
  int64_t bytes;
};

std::map<std::string, Extent> locate_storages(const Source& source, int64_t position,
                                              const Document& document, const Value& keys) {
  std::map<std::string, std::string> classes;
  for (const Value& value : document.values) {
    if (const auto found = pytorch::storage_reference(value)) {
      classes.emplace(found->key, found->storage_class);
    }
  }
  std::map<std::string, Extent> extents;
  for (const Value* key : keys.items) {
    const std::string what = "storage " + quote(key->text);
    const std::optional<int64_t> size = pytorch::element_size_in(classes[key->text]);
    if (!size) source.reject("its {} is of no known class", what);
    const auto count = static_cast<int64_t>(from_little_endian(source.text(position, 8, what)));
    int64_t bytes = 0;
    if (__builtin_mul_overflow(count, *size, &bytes)) bytes = INT64_MAX;
    source.require(position + 8, bytes, what);
    extents[key->text] = {position + 8, bytes};
    position += 8 + bytes;
  }
  return extents;
}

}  // namespace

bool is_legacy_pytorch(std::string_view front) {
  return front.starts_with('\x80') && front.find(legacy_magic) != std::string_view::npos;
}

Document read_legacy_pytorch(const Source& source) {
  Document document;
  Document others;
  int64_t position = 0;
  pickle::parse(source, position, others);
  if (pickle::parse(source, position, others).integer != legacy_version) {
    source.reject("it has PyTorch's magic number, but not the version {}", legacy_version);
  }
  pickle::parse(source, position, others);
  document.root = &pickle::parse(source, position, document);
  const Value& keys = pickle::parse(source, position, others);
  const std::map<std::string, Extent> extents = locate_storages(source, position, document, keys);

  const auto read = [&](const std::string& key) {
    const auto found = extents.find(key);
    if (found == extents.end()) source.reject("the file lacks storage {}", quote(key));
    Ref<Storage> bytes = Storage::allocate(found->second.bytes, Device());
    source.read(found->second.offset, bytes->data(), found->second.bytes);
    return bytes;
  };
  pytorch::Storages storages(source, read, std::endian::little);
  pytorch::rebuild(document, source, storages);
  return document;
}

}  // namespace retape::detail
