#include "foreign.h"

#include <algorithm>

#include "retape/core/format.h"
#include "text.h"

namespace retape::detail {
namespace {

struct Signature {
  size_t offset;
  std::string_view bytes;
  const char* description;
};

constexpr Signature signatures[] = {
    {0, "version https://git-lfs",
     "it is a Git LFS pointer; `git lfs pull` fetches the file that it stands for"},
    {0, "\x89HDF", "it is an HDF5 file; read its arrays with h5py, and save them with numpy.savez"},
    {0, "\x89PNG", "it is a PNG image, which load_image reads"},
    {0, "\xff\xd8\xff", "it is a JPEG image, which load_image reads"},
    {0, "GGUF", "it is a GGUF file; use the model's safetensors file instead"},
    {0, "\x1f\x8b", "it is packed by gzip; unpack it first, or use load_csv or load_idx for data"},
    {257, "ustar",
     "it is a tar archive; unpack it, or if PyTorch 0.1 wrote it and you trust it, save it again "
     "with "
     R"(torch.save(torch.load(path, weights_only=False), "weights.pt"))"},
    {0, "\x80",
     "it is a pickle that torch.save did not write; if you trust it, read it with pickle.load, "
     "and save it again with torch.save"}};

/// ONNX has no magic number. Its protobuf starts with field 1, a small version, and then another.
bool is_onnx(std::string_view front) {
  return front.size() > 2 && front[0] == '\x08' && front[1] >= 3 && front[1] < 32 &&
         std::string_view("\x12\x1a\x22\x28\x32\x3a\x42").find(front[2]) != std::string_view::npos;
}

// .bin, .ckpt, .tar and .zip are missing, since they are common names for any checkpoint.
constexpr std::string_view foreign_endings[] = {
    ".arrow",   ".bz2",  ".csv",    ".feather", ".gguf",  ".gz",    ".h5",  ".hdf5",    ".idx",
    ".joblib",  ".jpeg", ".jpg",    ".json",    ".jsonl", ".keras", ".mat", ".msgpack", ".onnx",
    ".parquet", ".pb",   ".pickle", ".pkl",     ".png",   ".pt2",   ".pte", ".tflite",  ".tsv",
    ".txt",     ".xlsx", ".xml",    ".xz",      ".yaml",  ".yml",   ".zst"};

}  // namespace

std::string describe_foreign(std::string_view front) {
  for (const auto& [offset, bytes, description] : signatures) {
    if (offset < front.size() && front.substr(offset).starts_with(bytes)) return description;
  }
  if (is_onnx(front)) {
    return "it is an ONNX model, a graph and not only weights; read it with retape's onnx::load";
  }
  return fmt::format(
      "it is not a safetensors, NumPy or PyTorch file: it starts with {}; load_csv reads tables",
      quote(front.substr(0, 32)));
}

bool is_foreign_ending(std::string_view ending) {
  return std::ranges::count(foreign_endings, ending) > 0;
}

}  // namespace retape::detail
