#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "retape/core/tensor.h"
#include "retape/core/tensor_list.h"

// A graph whose names have become numbered slots, and whose nodes have become functions.

namespace retape::onnx {

class Call;

/// What flows between nodes: a tensor or a sequence of them.
struct Value {
  Tensor tensor = {};
  /// It follows from constants and shapes alone, lies on the CPU, and is hidden from rt::compile.
  /// So an operator can read it without making a compiled call eager.
  bool on_host = false;
  std::shared_ptr<std::vector<Tensor>> sequence = {};

  bool defined() const { return tensor.defined() || sequence; }
};

/// Runs a node. It returns its outputs, or sets them in the Call.
using Kernel = std::function<TensorList(Call&)>;

/// The slot of an input or an output that a node leaves out.
inline constexpr int absent = -1;

struct Step {
  std::string label = {};  ///< names the node in errors
  Kernel kernel = {};
  std::vector<int> inputs = {};
  std::vector<int> outputs = {};
  std::vector<int> last_uses = {};  ///< the slots that no later step reads
  bool serves_host = false;         ///< an output may lead to a shape, an axis or the like
  bool has_blocks = false;
};

/// The main graph, or one in an If, a Loop or a Scan.
struct Block {
  std::vector<int> inputs;
  std::vector<Step> steps;
  std::vector<int> outputs;
  std::vector<int> own_outputs;  ///< those of them that no enclosing block has made
};

}  // namespace retape::onnx
