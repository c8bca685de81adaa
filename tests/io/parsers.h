#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "io/bytes.h"
#include "retape/core/layout.h"
#include "retape/io/csv.h"
#include "retape/io/files.h"
#include "retape/io/idx.h"
#include "retape/io/image.h"
#include "retape/onnx/model.h"

// Each parser as a function of bytes, for the mutation tests and the fuzzers. Whatever the bytes,
// it must give sound tensors or throw IoError.

namespace retape::testing {

class MemoryFile {
 public:
  explicit MemoryFile(const std::string& bytes) {
    if (write(number_, bytes.data(), bytes.size()) != std::ssize(bytes)) {
      throw std::runtime_error("cannot write a file in memory");
    }
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(number_); }

  std::string path() const { return "/proc/self/fd/" + std::to_string(number_); }

 private:
  int number_ = memfd_create("input", 0);
};

inline void require_sound(const Tensor& tensor) {
  const int64_t end = tensor.storage_offset() + detail::extent(tensor.shape(), tensor.stride());
  if (end > static_cast<int64_t>(tensor.impl().storage->bytes()) / tensor.element_size()) {
    throw std::logic_error("a tensor reaches beyond its storage");
  }
}

inline void parse_any(const std::string& bytes) {
  for (const auto& [name, tensor] : load_from_bytes(bytes)) require_sound(tensor);
}

/// In an archive with the storages of checkpoint.pt, whose checksums would hide any change.
inline void parse_pickle(const std::string& bytes) {
  parse_any(zipped({{"x/data.pkl", bytes},
                    {"x/data/0", std::string(24, 'a')},
                    {"x/data/1", std::string(8, 'b')},
                    {"x/data/2", std::string(4, 'c')}}));
}

/// As the metadata of a file with the entries of nested.safetensors, where it would be escaped.
inline void parse_structure(const std::string& bytes) {
  std::string escaped;
  for (const unsigned char c : bytes) escaped += fmt::format("\\u{:04x}", c);
  const std::string json = R"({"__metadata__":{"name":"a","retape-structure":")" + escaped + R"("},
      "model.weight":{"dtype":"F32","shape":[2,3],"data_offsets":[0,24]},
      "again":{"dtype":"F32","shape":[2,3],"data_offsets":[24,48]},
      "row":{"dtype":"F32","shape":[3],"data_offsets":[48,60]},
      "losses":{"dtype":"F64","shape":[2],"data_offsets":[60,76]},
      "counts":{"dtype":"U16","shape":[2],"data_offsets":[76,80]},
      "epoch":{"dtype":"I64","shape":[],"data_offsets":[80,88]}})";
  const StateDict state =
      load_from_bytes(little_endian(json.size(), 8) + json + std::string(88, 'a'));
  for (const auto& [name, tensor] : state) require_sound(tensor);
  state.metadata("retape-structure");  // throws if the structure was not followed
}

/// In a folder with the shard that shards.index.json names.
inline void parse_index(const std::string& bytes) {
  struct Folder {
    Folder() {
      if (!mkdtemp(path.data())) throw std::runtime_error("cannot make a folder");
      std::filesystem::copy(RETAPE_TESTS "/io/fixtures/weights.safetensors", path);
    }
    Folder(const Folder&) = delete;
    Folder& operator=(const Folder&) = delete;
    ~Folder() { std::filesystem::remove_all(path); }

    std::string path = P_tmpdir "/retape-shards-XXXXXX";
  };
  const Folder folder;
  std::ofstream(folder.path + "/index.json", std::ios::binary) << bytes;
  for (const auto& [name, tensor] : load(folder.path + "/index.json")) require_sound(tensor);
}

inline void parse_idx(const std::string& bytes) {
  require_sound(load_idx(MemoryFile(bytes).path()));
}

inline void parse_csv(const std::string& bytes) {
  static const CsvOptions choices[] = {{.dtype = float64},
                                       {.label = "kind", .missing = 0, .dtype = float64},
                                       {.columns = {"b", "a"}, .dtype = float64, .header = true}};
  const CsvTable table = load_csv(MemoryFile(bytes).path(), choices[bytes.size() % 3]);
  require_sound(table.values);
  if (table.values.size(1) != std::ssize(table.columns)) throw std::logic_error("a name is lost");
}

/// A few bytes can hold many pixels, so the limit is below that on the fuzzer's memory.
inline void parse_image(const std::string& bytes) {
  require_sound(load_image_from_bytes(
      bytes, {.mode = static_cast<ImageMode>(bytes.size() % 5), .max_pixels = 1 << 18}));
}

/// Loading prepares every node, but runs none.
inline void parse_onnx(const std::string& bytes) {
  for (const auto& [name, tensor] : onnx::load_from_bytes(bytes).state_dict())
    require_sound(tensor);
}

struct Parser {
  std::string_view name;
  void (*parse)(const std::string& bytes);
  std::vector<std::string> seeds;  ///< in tests/io/fixtures
};

inline const std::vector<Parser> parsers = {
    {"safetensors", parse_any, {"weights.safetensors"}},
    {"npy", parse_any, {"fortran.npy", "big_endian.npy", "version3.npy"}},
    {"zip", parse_any, {"stored.npz", "deflated.npz", "checkpoint.pt", "protocol5.pt"}},
    {"pickle", parse_pickle, {"checkpoint.pkl"}},
    {"legacy", parse_any, {"legacy.pt", "legacy_objects.pt"}},
    {"structure", parse_structure, {"nested.structure"}},
    {"index", parse_index, {"shards.index.json"}},
    {"idx", parse_idx, {"plain.idx", "gzipped.idx"}},
    {"png", parse_image, {"palette.png", "deep.png"}},
    {"jpeg", parse_image, {"turned.jpg", "progressive.jpg", "cmyk.jpg"}},
    {"onnx",
     parse_onnx,
     {"../../../examples/molecular_dynamics/potential.onnx",
      "../../onnx/fixtures/keras_recurrent.onnx"}},
    {"csv", parse_csv, {"commas.csv", "semicolons.csv"}}};

}  // namespace retape::testing
