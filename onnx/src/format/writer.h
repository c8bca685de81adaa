#pragma once

#include <string>

#include "format/proto.h"

namespace retape::onnx {

/// The opset that `save` writes. It is PyTorch's too, so runtimes take it.
inline constexpr int64_t written_opset = 20;

/// The bytes of a model that holds this graph. Throws ValueError beyond protobuf's 2 GiB.
std::string write_model(const proto::Graph& graph);

}  // namespace retape::onnx
