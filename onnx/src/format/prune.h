#pragma once

#include "format/proto.h"

namespace retape::onnx {

/// Drops the nodes and initializers that the outputs do not need, and the inputs that only stand
/// for an initializer. With `drops_inputs`, other inputs that are not needed go too.
void prune(proto::Graph& graph, bool drops_inputs);

}  // namespace retape::onnx
