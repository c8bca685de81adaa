#pragma once

#include "retape/nn/clone.h"

namespace retape::detail {

/// The base of the built-in layers from one tensor to another. It makes them callable.
class RETAPE_API Layer : public ClonableModule {
 public:
  void members(nn::Visitor& /*visitor*/) override {}
  virtual Tensor forward(const Tensor& input) const = 0;
  Tensor operator()(const Tensor& input) const;

  // With these, a derived type's forward is the one that runs, also if it is not const.
  virtual Tensor forward(const Tensor& input);
  Tensor operator()(const Tensor& input);
};

/// A layer whose options become its members, as they are attributes in PyTorch.
template <class Options>
class RETAPE_API LayerWith : public Layer, public Options {
 public:
  explicit LayerWith(const Options& options = {}) : Options(options) {}
};

}  // namespace retape::detail
