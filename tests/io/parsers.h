#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <stdexcept>

#include "io/bytes.h"
#include "retape/core/layout.h"
#include "retape/io/csv.h"
#include "retape/io/files.h"
#include "retape/io/idx.h"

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
    {"idx", parse_idx, {"plain.idx", "gzipped.idx"}},
    {"csv", parse_csv, {"commas.csv", "semicolons.csv"}}};

}  // namespace retape::testing
