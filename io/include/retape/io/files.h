#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "retape/core/api.h"
#include "retape/core/tensor.h"
#include "retape/io/state_dict.h"

// Tensors to and from files. A tensor that is stored alone has the empty name.

namespace retape {

enum class FileFormat : uint8_t {
  safetensors,
  npy,      ///< NumPy's file of one array
  npz,      ///< NumPy's archive of arrays
  pytorch,  ///< the ZIP format of torch.save
};

struct SaveOptions {
  /// If not given, the path's ending decides: .npy, .npz, .pt or .pth, and otherwise safetensors.
  /// The ending of a format that `save` does not write, such as .onnx, then throws ValueError.
  std::optional<FileFormat> format = {};
  bool compress = false;  ///< for npz only
};

struct LoadOptions {
  /// Maps a safetensors file instead of reading it. Writes to the tensors stay private, but the
  /// file must not be truncated or written to while they live; replacing it, as `save` does, is
  /// safe.
  bool mmap = false;
};

/// Writes the elements of tensors on any device, without their history. The new file takes the
/// place of an old one in a single step, once it is whole and on the disk.
RETAPE_API void save(const StateDict& state, const std::string& path, const SaveOptions& = {});
RETAPE_API void save(const Tensor& tensor, const std::string& path, const SaveOptions& = {});

/// Reads a file of any FileFormat, told from its content, into CPU tensors. It also reads PyTorch's
/// format from before 1.6, and all the shards that an index.json lists. Nested values get dotted
/// names, and what a StateDict cannot hold is listed in its `unreadable()`.
/// Throws IoError, with the path and the reason, if the file is missing or damaged.
RETAPE_API StateDict load(const std::string& path, const LoadOptions& = {});

/// The only tensor of a file.
RETAPE_API Tensor load_tensor(const std::string& path);

/// The same, with memory in place of the file.
[[nodiscard]] RETAPE_API std::string save_to_bytes(const StateDict& state, const SaveOptions& = {});
RETAPE_API StateDict load_from_bytes(std::string_view bytes);

}  // namespace retape
