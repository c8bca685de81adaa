#pragma once

#include "format/proto.h"

namespace retape::onnx {

/// PyTorch's exporters prepare a model for inference: they store equal weights once, and transpose
/// those of linear layers, which unties them. That would change what training does. As far as the
/// file tells, this undoes it, and marks which initializers are parameters.
void restore_pytorch_weights(proto::Model& model);

}  // namespace retape::onnx
