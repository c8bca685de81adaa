#pragma once

#include <map>
#include <string>
#include <vector>

#include "format/proto.h"

namespace retape::onnx {

/// ONNX does not tell parameters from other tensors, but PyTorch's newer exporter notes that in the
/// metadata of the graph and of its values. Returns whether the graph has such notes.
bool take_roles_from_pytorch(proto::Graph& graph,
                             const std::map<std::string, std::string>& metadata,
                             const std::vector<proto::ValueInfo>& values);

}  // namespace retape::onnx
