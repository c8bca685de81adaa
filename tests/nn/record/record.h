#pragma once

#include <string>
#include <vector>

#include "retape/core/function_ref.h"
#include "retape/nn/detail/layer.h"

namespace retape::testing {

using Tensors = std::vector<Tensor>;

/// Writes one safetensors file for each case into a folder.
class Recorder {
 public:
  explicit Recorder(std::string folder);

  /// `spelling` makes the same layer in Python, and `call` runs it there as `m`, on the list `x`.
  /// The layer must have been made since the last case, which leaves the generator at its start.
  void layer(const std::string& spelling, nn::Module& module, const std::string& call,
             FunctionRef<Tensors()> make_inputs, FunctionRef<Tensors(const Tensors&)> run);

  /// A layer from one tensor to another, on normal numbers.
  void operator()(const std::string& spelling, detail::Layer&& layer,
                  const Shape& shape = {2, 4, 5});

  /// 50 steps of training, on tokens or on normal numbers. `name` is the model's class in Python.
  void training(const std::string& name, nn::Module& model,
                FunctionRef<Tensor(const Tensor&)> forward, const Tensor& inputs,
                const Tensor& targets);

 private:
  std::string folder_;
  int layer_count_ = 0;
};

// The build finds each function `void record_NAME(Recorder& record)` in this folder.

}  // namespace retape::testing
