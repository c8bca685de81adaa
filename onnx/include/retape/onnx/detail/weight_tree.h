#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "retape/nn/model.h"
#include "retape/onnx/detail/program.h"

namespace retape::onnx {

/// Holds the weights whose names start alike, such as "fc.weight" and "fc.bias". Such modules give
/// an imported model the tree of the one that was exported. They cannot be called.
class RETAPE_API Weights : public nn::Model<Weights> {
 public:
  void members(nn::Visitor& visitor) override;

 protected:
  /// Adds the weights at `positions`, of whose names the first `skipped` characters lead here.
  void hold(const std::vector<detail::OnnxWeight>& all, const std::vector<size_t>& positions,
            size_t skipped);
  /// Puts each weight at its position in `all`.
  void gather(std::vector<Tensor>& all) const;

 private:
  struct Held : detail::OnnxWeight {
    size_t position;
  };

  std::vector<Held> own_;
  std::vector<std::string> child_names_;
  std::vector<Weights> children_;
};

}  // namespace retape::onnx
