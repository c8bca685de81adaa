#pragma once

#include <optional>
#include <vector>

#include "format/proto.h"
#include "retape/onnx/detail/export.h"

namespace retape::onnx {

/// One call of a function as a graph for exactly the shapes of that call.
struct Trace {
  proto::Graph graph;
  std::vector<Tensor> results;
  int64_t bytes = 0;  ///< of all the tensors that its ops made
};

/// Calls the function on copies of the inputs. Throws ValueError if a graph cannot hold the call.
/// With `may_fail`, a std::exception of the function's own gives no trace.
std::optional<Trace> trace(detail::OnnxFunction function, const std::vector<Tensor>& inputs,
                           const detail::OnnxNames& names, const SaveOptions& options,
                           bool may_fail = false);

}  // namespace retape::onnx
