#pragma once

#include <cstdint>
#include <optional>

#include "retape/nn/detail/layer.h"

namespace retape::nn {

struct LinearOptions {
  bool bias = true;
  std::optional<Device> device = {};
  std::optional<DType> dtype = {};
};

/// `input @ weight.t() + bias`
class RETAPE_API Linear : public detail::Layer, public detail::WithClone<Linear> {
 public:
  Linear(int64_t in_features, int64_t out_features, const LinearOptions& options = {});

  void members(Visitor& visitor) override;
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;
  void reset_parameters();

  int64_t in_features() const { return weight.size(1); }
  int64_t out_features() const { return weight.size(0); }

  Tensor weight;  ///< (out_features, in_features)
  Tensor bias;    ///< (out_features), or undefined
};

/// For each output feature k, `input1 @ weight[k] @ input2 + bias[k]`.
class RETAPE_API Bilinear : public detail::ClonableModule, public detail::WithClone<Bilinear> {
 public:
  Bilinear(int64_t in1_features, int64_t in2_features, int64_t out_features,
           const LinearOptions& options = {});

  void members(Visitor& visitor) override;
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input1, const Tensor& input2) const;
  Tensor operator()(const Tensor& input1, const Tensor& input2) const;
  void reset_parameters();

  Tensor weight;  ///< (out_features, in1_features, in2_features)
  Tensor bias;    ///< (out_features), or undefined
};

}  // namespace retape::nn

namespace retape::detail {
/// For a Bilinear: uniform within 1 / sqrt(in1_features) of zero.
RETAPE_API void reset_bilinear(const Tensor& weight, const Tensor& bias);
}  // namespace retape::detail
