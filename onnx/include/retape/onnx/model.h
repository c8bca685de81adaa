#pragma once

#include <concepts>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "retape/io/state_dict.h"
#include "retape/onnx/detail/weight_tree.h"
#include "retape/onnx/options.h"

namespace retape::onnx {

/// A model from an ONNX file. It is an ordinary module that runs ordinary ops, so it has gradients
/// of any order, and can be trained, moved, cloned, transformed and compiled.
///
///     rt::onnx::Model net = rt::onnx::load("potential.onnx");
///     rt::Tensor force = -rt::autograd::grad({net(positions).sum()}, {positions})[0];
///
/// A call throws ShapeError or DTypeError for an input that is not as the file declares it.
class RETAPE_API Model : public nn::Model<Model, Weights> {
 public:
  /// Use `load`.
  explicit Model(const detail::OnnxImport& imported);

  /// Takes the inputs in order and gives the output. Throws ValueError if there are several.
  template <std::convertible_to<Tensor>... Rest>
  Tensor forward(const Tensor& first, const Rest&... rest) const {
    return only_output({first, rest...});
  }

  /// Takes the inputs in order and gives all outputs in order.
  std::vector<Tensor> forward(const std::vector<Tensor>& inputs) const;

  /// Takes the inputs by name and gives all outputs by name.
  ///
  ///     rt::Tensor logits = net.run({{"ids", ids}, {"mask", mask}})["logits"];
  StateDict run(const StateDict& inputs) const;

  /// The names, dtypes and shapes that the file declares.
  const std::vector<ValueInfo>& inputs() const { return program_->inputs; }
  const std::vector<ValueInfo>& outputs() const { return program_->outputs; }

  std::string extra_repr() const override;

 private:
  Tensor only_output(const std::vector<Tensor>& inputs) const;

  std::shared_ptr<const detail::OnnxProgram> program_;
  size_t weight_count_;
  /// rt::compile watches a module's own bytes, and by these tells one graph from another.
  [[maybe_unused]] uint64_t serial_;
};

/// Reads a model and its external data, and puts its weights on the default device. Throws IoError
/// for a damaged file, and for one that needs anything unsupported, with a list of all of that.
RETAPE_API Model load(const std::string& path, const LoadOptions& options = {});

/// Likewise for a model in memory, which can have no external data.
RETAPE_API Model load_from_bytes(std::string_view bytes, const LoadOptions& options = {});

/// The names of the operators that `load` supports, in alphabetical order.
RETAPE_API std::vector<std::string> supported_operators();

}  // namespace retape::onnx
