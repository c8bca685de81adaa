#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/tensor.h"
#include "retape/onnx/options.h"

// An imported graph apart from its weights, which a module of either language holds.

namespace retape::detail {

/// A parameter or a buffer of an imported graph.
struct OnnxWeight {
  std::string name;  ///< a dotted path, which is no prefix of another weight's
  Tensor tensor;
  bool is_parameter = false;
  bool is_persistent = true;
};

/// The nodes of a graph, ready to run. It never changes, so modules and threads share it.
class RETAPE_API OnnxProgram {
 public:
  virtual ~OnnxProgram() = default;

  /// `weights` are in the order in which loading gave them.
  virtual std::vector<Tensor> run(const std::vector<Tensor>& weights,
                                  const std::vector<Tensor>& given) const = 0;

  /// Puts inputs in order. As many as have no name come first. Throws ValueError for an unknown
  /// name, and for one that is missing or given twice.
  std::vector<Tensor> in_order(const std::vector<Tensor>& given,
                               const std::vector<std::string>& names) const;

  /// The inputs and outputs with their types, on one line.
  std::string signature() const;

  std::vector<onnx::ValueInfo> inputs;
  std::vector<onnx::ValueInfo> outputs;
  /// Tells it from all others in the process, even from one that had the same address.
  uint64_t serial = 0;
};

/// What loading gives.
struct OnnxImport {
  std::shared_ptr<const OnnxProgram> program;
  std::vector<OnnxWeight> weights;
};

/// As onnx::load and onnx::load_from_bytes, without the module.
RETAPE_API OnnxImport import_onnx(const std::string& path, const onnx::LoadOptions& options);
RETAPE_API OnnxImport import_onnx_from_bytes(std::string_view bytes,
                                             const onnx::LoadOptions& options);

}  // namespace retape::detail
