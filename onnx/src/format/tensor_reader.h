#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "format/proto.h"
#include "format/wire.h"
#include "retape/io/detail/source.h"

namespace retape::onnx {

/// Reads TensorProtos, and allocates nothing before it has found the bytes that fill it.
class TensorReader {
 public:
  /// A model without a path can have no external data.
  TensorReader(const detail::Source& model, std::optional<std::filesystem::path> path)
      : model_(model), path_(std::move(path)) {}

  proto::Initializer read(Message message);

 private:
  using Entries = std::map<std::string, std::string>;

  Tensor read_external(const std::string& name, const Shape& shape, DType dtype, Entries& where);
  std::filesystem::path resolve(const std::string& name, const std::string& location) const;

  const detail::Source& model_;
  std::optional<std::filesystem::path> path_;
  std::map<std::filesystem::path, int64_t> bytes_taken_;
};

}  // namespace retape::onnx
