#pragma once

#include <string>
#include <vector>

#include "ops/samples/samples.h"
#include "retape/onnx.h"

namespace retape::testing {

/// A sample of an op as an ONNX file, or the reason why it is none.
struct ExportedSample {
  /// Floats become `dtype`.
  ExportedSample(const Sample& sample, DType dtype) {
    for (const Tensor& input : sample.inputs) {
      inputs.push_back(input.is_floating_point() ? input.detach().to(dtype) : input.detach());
    }
    const auto function = [&](const std::vector<Tensor>& given) { return sample(given); };
    try {
      for (const Tensor& result : function(inputs)) {
        if (result.defined()) results.push_back(result);
      }
      file = onnx::save_to_bytes(function, inputs);
    } catch (const Error& error) {
      refusal = error.what();
    }
  }

  /// Its elements cannot be compared, since it draws them or leaves them unset.
  bool is_random(const std::string& op) const {
    return file.find("Random") != std::string::npos || op.starts_with("empty");
  }

  std::vector<Tensor> inputs;
  std::vector<Tensor> results;
  std::string file;
  std::string refusal;
};

}  // namespace retape::testing
