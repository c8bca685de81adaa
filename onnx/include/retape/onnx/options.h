#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "retape/core/dtype.h"
#include "retape/core/shape.h"

namespace retape::onnx {

/// An input or an output of a model, as its file declares it.
struct ValueInfo {
  std::string name;
  std::optional<DType> dtype;
  std::optional<Shape> shape;          ///< with -1 for a dynamic dim; absent if the rank is unknown
  std::vector<std::string> dim_names;  ///< one for each dim, and empty where it has no name
};

/// The options of `load`.
struct LoadOptions {
  /// The values that the model returns, in place of the file's outputs. They may be intermediate
  /// ones. Nodes and inputs that they do not need are left out.
  std::vector<std::string> outputs = {};
  /// Initializers that become parameters although they look like constants.
  std::vector<std::string> parameters = {};
};

/// The options of `save`.
struct SaveOptions {
  /// Whether the file takes any batch size. Otherwise it takes the examples' shapes alone.
  bool dynamic_batch = false;
  /// For each input, the dim that is the batch, or nullopt if it has none. By default it is dim 0.
  std::vector<std::optional<int64_t>> batch_dims = {};
  std::vector<std::string> input_names = {};   ///< by default "input", or "input_0" and so on
  std::vector<std::string> output_names = {};  ///< by default "output", or "output_0" and so on
};

}  // namespace retape::onnx
