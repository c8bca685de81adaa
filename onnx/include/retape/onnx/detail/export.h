#pragma once

#include <string>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/function_ref.h"
#include "retape/core/tensor.h"
#include "retape/io/state_dict.h"
#include "retape/nn/module.h"
#include "retape/onnx/options.h"

// Export of a function on lists of tensors, which both languages' entry points come down to.

namespace retape::detail {

using OnnxFunction = FunctionRef<std::vector<Tensor>(const std::vector<Tensor>&)>;

/// The names that the file gives to the tensors which a function uses.
struct OnnxNames {
  std::vector<NamedTensor> parameters = {};
  std::vector<NamedTensor> buffers = {};
};

/// The bytes of the file. See onnx::save.
RETAPE_API std::string export_onnx(OnnxFunction function, const std::vector<Tensor>& examples,
                                   const OnnxNames& names, const onnx::SaveOptions& options);

/// Likewise with a module's names, and with that module in eval mode for the time of the call.
RETAPE_API std::string export_onnx(OnnxFunction function, const std::vector<Tensor>& examples,
                                   const nn::Module& module, const onnx::SaveOptions& options);

}  // namespace retape::detail
