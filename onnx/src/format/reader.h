#pragma once

#include <filesystem>
#include <optional>

#include "format/proto.h"
#include "retape/io/detail/source.h"

namespace retape::onnx {

/// The most bytes that protobuf allows a message.
inline constexpr int64_t largest_file = INT32_MAX;

/// Parses a file, or throws IoError. External data is looked for beside `path`.
proto::Model read_model(const detail::Source& source, std::optional<std::filesystem::path> path);

}  // namespace retape::onnx
