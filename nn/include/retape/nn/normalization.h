#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "retape/nn/detail/layer.h"
#include "retape/ops/normalization.h"

namespace retape {
namespace nn {

struct BatchNormOptions {
  double eps = retape::BatchNormOptions().eps;
  /// With std::nullopt, all batches weigh the same.
  std::optional<double> momentum = retape::BatchNormOptions().momentum;
  bool affine = true;
  bool track_running_stats = true;
  std::optional<Device> device = {};
  std::optional<DType> dtype = {};
  bool bias = true;
};

struct InstanceNormOptions {
  double eps = retape::InstanceNormOptions().eps;
  double momentum = retape::InstanceNormOptions().momentum;
  bool affine = false;
  bool track_running_stats = false;
  std::optional<Device> device = {};
  std::optional<DType> dtype = {};
  bool bias = true;
};

struct LayerNormOptions {
  double eps = retape::LayerNormOptions().eps;
  bool elementwise_affine = true;
  bool bias = true;
  std::optional<Device> device = {};
  std::optional<DType> dtype = {};
};

struct GroupNormOptions {
  double eps = retape::GroupNormOptions().eps;
  bool affine = true;
  std::optional<Device> device = {};
  std::optional<DType> dtype = {};
  bool bias = true;
};

struct RMSNormOptions {
  std::optional<double> eps = {};  ///< the machine epsilon if not given
  bool elementwise_affine = true;
  std::optional<Device> device = {};
  std::optional<DType> dtype = {};
};

}  // namespace nn

namespace detail {

/// What every norm has: a scale that starts at one and a shift that starts at zero.
class RETAPE_API Norm : public Layer {
 public:
  void members(nn::Visitor& visitor) override;
  void reset_parameters();

  Tensor weight;  ///< undefined unless the norm is affine
  Tensor bias;    ///< likewise

 protected:
  Norm(std::string_view layer, const Shape& shape, bool affine, bool has_bias,
       const TensorOptions& type);
};

/// A norm that can keep statistics of each channel, which it then uses in eval mode.
class RETAPE_API RunningNorm : public Norm {
 public:
  void members(nn::Visitor& visitor) override;
  std::string extra_repr() const override;
  void reset_parameters();
  void reset_running_stats();

  int64_t num_features;
  double eps;
  std::optional<double> momentum;
  // These three are undefined unless the statistics are tracked.
  Tensor running_mean;
  Tensor running_var;
  Tensor num_batches_tracked;

 protected:
  RunningNorm(std::string_view layer, int64_t features, const nn::BatchNormOptions& options);
};

}  // namespace detail

namespace nn {

/// For (batch, channels, N spatial dims). BatchNorm1d also takes (batch, channels).
template <int N>
struct RETAPE_API BatchNorm : detail::RunningNorm, detail::WithClone<BatchNorm<N>> {
  explicit BatchNorm(int64_t features, const BatchNormOptions& options = {});
  Tensor forward(const Tensor& input) const override;
};

/// For (batch, channels, N spatial dims), with or without the batch.
template <int N>
struct RETAPE_API InstanceNorm : detail::RunningNorm, detail::WithClone<InstanceNorm<N>> {
  explicit InstanceNorm(int64_t features, const InstanceNormOptions& options = {});
  Tensor forward(const Tensor& input) const override;
};

using BatchNorm1d = BatchNorm<1>;
using BatchNorm2d = BatchNorm<2>;
using BatchNorm3d = BatchNorm<3>;
using InstanceNorm1d = InstanceNorm<1>;
using InstanceNorm2d = InstanceNorm<2>;
using InstanceNorm3d = InstanceNorm<3>;

struct RETAPE_API LayerNorm : detail::Norm, detail::WithClone<LayerNorm> {
  explicit LayerNorm(const Shape& shape, const LayerNormOptions& options = {});
  void members(Visitor& visitor) override {
    Norm::members(visitor);
    visitor.settings(normalized_shape);
  }
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;

  Shape normalized_shape;
  double eps;
};

struct RETAPE_API GroupNorm : detail::Norm, detail::WithClone<GroupNorm> {
  GroupNorm(int64_t groups, int64_t channels, const GroupNormOptions& options = {});
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;

  int64_t num_groups;
  int64_t num_channels;
  double eps;
};

/// It has no bias.
struct RETAPE_API RMSNorm : detail::Norm, detail::WithClone<RMSNorm> {
  explicit RMSNorm(const Shape& shape, const RMSNormOptions& options = {});
  void members(Visitor& visitor) override {
    Norm::members(visitor);
    visitor.settings(normalized_shape);
  }
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;

  Shape normalized_shape;
  std::optional<double> eps;
};

}  // namespace nn
}  // namespace retape
