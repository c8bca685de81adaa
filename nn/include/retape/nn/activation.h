#pragma once

#include <cstdint>
#include <optional>

#include "retape/nn/detail/layer.h"
#include "retape/ops/activation.h"

namespace retape {
namespace nn {

struct InplaceOptions {
  bool inplace = false;
};

struct LeakyReLUOptions {
  double negative_slope = LeakyReluOptions().negative_slope;
  bool inplace = false;
};

struct ELUOptions {
  double alpha = EluOptions().alpha;
  bool inplace = false;
};

struct CELUOptions {
  double alpha = CeluOptions().alpha;
  bool inplace = false;
};

struct HardtanhOptions {
  double min_val = retape::HardtanhOptions().min_val;
  double max_val = retape::HardtanhOptions().max_val;
  bool inplace = false;
};

struct PReLUOptions {
  double init = 0.25;
  std::optional<Device> device = {};
  std::optional<DType> dtype = {};
};

}  // namespace nn

namespace detail {

/// An activation whose only option is to work in place.
template <Tensor (*Function)(const Tensor&), Tensor (*InPlace)(const Tensor&)>
struct RETAPE_API PlainActivation : LayerWith<nn::InplaceOptions> {
  using LayerWith::LayerWith;
  std::string extra_repr() const override { return inplace ? "inplace=True" : ""; }
  Tensor forward(const Tensor& input) const override {
    return inplace ? InPlace(input) : Function(input);
  }
};

/// The base of the softmaxes. Without a dim they take the last of one or two, and refuse more.
struct RETAPE_API SoftmaxLayer : Layer {
  explicit SoftmaxLayer(std::optional<int64_t> along = {}) : dim(along) {}
  std::string extra_repr() const override;

  std::optional<int64_t> dim;
};

}  // namespace detail

namespace nn {

struct RETAPE_API ReLU : detail::PlainActivation<relu, relu_>, detail::WithClone<ReLU> {
  using PlainActivation::PlainActivation;
};

struct RETAPE_API ReLU6 : detail::PlainActivation<relu6, relu6_>, detail::WithClone<ReLU6> {
  using PlainActivation::PlainActivation;
};

struct RETAPE_API SELU : detail::PlainActivation<selu, selu_>, detail::WithClone<SELU> {
  using PlainActivation::PlainActivation;
};

struct RETAPE_API SiLU : detail::PlainActivation<silu, silu_>, detail::WithClone<SiLU> {
  using PlainActivation::PlainActivation;
};

struct RETAPE_API Mish : detail::PlainActivation<mish, mish_>, detail::WithClone<Mish> {
  using PlainActivation::PlainActivation;
};

// PyTorch's summaries of these two do not mention `inplace`.
struct RETAPE_API Hardswish : detail::PlainActivation<hardswish, hardswish_>,
                              detail::WithClone<Hardswish> {
  using PlainActivation::PlainActivation;
  std::string extra_repr() const override { return ""; }
};

struct RETAPE_API Hardsigmoid : detail::PlainActivation<hardsigmoid, hardsigmoid_>,
                                detail::WithClone<Hardsigmoid> {
  using PlainActivation::PlainActivation;
  std::string extra_repr() const override { return ""; }
};

struct RETAPE_API LeakyReLU : detail::LayerWith<LeakyReLUOptions>, detail::WithClone<LeakyReLU> {
  using LayerWith::LayerWith;
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;
};

struct RETAPE_API ELU : detail::LayerWith<ELUOptions>, detail::WithClone<ELU> {
  using LayerWith::LayerWith;
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;
};

/// The layer of `celu`.
struct RETAPE_API CELU : detail::LayerWith<CELUOptions>, detail::WithClone<CELU> {
  using LayerWith::LayerWith;
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;
};

/// Replaces the elements that are at most the threshold by a value.
struct RETAPE_API Threshold : detail::LayerWith<InplaceOptions>, detail::WithClone<Threshold> {
  Threshold(double limit, double replacement, const InplaceOptions& options = {})
      : LayerWith(options), threshold(limit), value(replacement) {}
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;

  double threshold;
  double value;
};

/// The layer of `softshrink`.
struct RETAPE_API Softshrink : detail::LayerWith<SoftshrinkOptions>, detail::WithClone<Softshrink> {
  using LayerWith::LayerWith;
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;
};

/// The layer of `softsign`.
struct RETAPE_API Softsign : detail::Layer, detail::WithClone<Softsign> {
  Tensor forward(const Tensor& input) const override;
};

struct RETAPE_API Hardtanh : detail::LayerWith<HardtanhOptions>, detail::WithClone<Hardtanh> {
  using LayerWith::LayerWith;
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;
};

struct RETAPE_API GELU : detail::LayerWith<GeluOptions>, detail::WithClone<GELU> {
  using LayerWith::LayerWith;
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;
};

struct RETAPE_API Softplus : detail::LayerWith<SoftplusOptions>, detail::WithClone<Softplus> {
  using LayerWith::LayerWith;
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;
};

struct RETAPE_API Sigmoid : detail::Layer, detail::WithClone<Sigmoid> {
  Tensor forward(const Tensor& input) const override;
};

struct RETAPE_API Tanh : detail::Layer, detail::WithClone<Tanh> {
  Tensor forward(const Tensor& input) const override;
};

struct RETAPE_API LogSigmoid : detail::Layer, detail::WithClone<LogSigmoid> {
  Tensor forward(const Tensor& input) const override;
};

struct RETAPE_API Softmax : detail::SoftmaxLayer, detail::WithClone<Softmax> {
  using SoftmaxLayer::SoftmaxLayer;
  Tensor forward(const Tensor& input) const override;
};

struct RETAPE_API LogSoftmax : detail::SoftmaxLayer, detail::WithClone<LogSoftmax> {
  using SoftmaxLayer::SoftmaxLayer;
  Tensor forward(const Tensor& input) const override;
};

/// The softmax of minus the input.
struct RETAPE_API Softmin : detail::SoftmaxLayer, detail::WithClone<Softmin> {
  using SoftmaxLayer::SoftmaxLayer;
  Tensor forward(const Tensor& input) const override;
};

struct RETAPE_API GLU : detail::Layer, detail::WithClone<GLU> {
  explicit GLU(int64_t along = -1) : dim(along) {}
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;

  int64_t dim;
};

/// A leaky ReLU that learns its slope: one, or one for each channel.
struct RETAPE_API PReLU : detail::Layer, detail::WithClone<PReLU> {
  explicit PReLU(int64_t num_parameters = 1, const PReLUOptions& options = {});
  void members(Visitor& visitor) override;
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;
  void reset_parameters();

  Tensor weight;
  double init;
};

}  // namespace nn
}  // namespace retape
