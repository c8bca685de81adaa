#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "retape/nn/detail/derived_weight.h"
#include "retape/nn/detail/layer.h"
#include "retape/nn/model.h"

// Layers whose weight is computed at each call. Each extends a layer L that has a `weight` and no
// children, such as a Linear or a convolution, and leaves that member undefined.

namespace retape::nn {

template <int N>
class ConvTranspose;

struct WeightNormOptions {
  /// Each slice along it has a length of its own. With -1 or none, the whole weight has one.
  std::optional<int64_t> dim = 0;
};

struct SpectralNormOptions {
  int64_t n_power_iterations = 1;  ///< in each call while training
  double eps = 1e-12;
  /// The dim of the outputs. If not given it is 0, or 1 for a transposed convolution.
  std::optional<int64_t> dim = {};
};

/// Trains the length and the direction of a layer's weight apart.
template <class L>
class WeightNorm : public Model<WeightNorm<L>, L> {
 public:
  /// Takes over the layer, whose results stay the same.
  explicit WeightNorm(L&& layer, const WeightNormOptions& options = {})
      : Model<WeightNorm, L>(std::in_place, std::move(layer)), dim_(options.dim.value_or(-1)) {
    weight_v = detail::take_weight("weight_norm", *this, this->weight);
    weight_g = detail::weight_lengths(weight_v.detach(), dim_);
    weight_g.requires_grad_(weight_v.requires_grad());
  }

  void members(Visitor& visitor) override {
    L::members(visitor);
    visitor("weight_g", weight_g);
    visitor("weight_v", weight_v);
  }
  std::string extra_repr() const override {
    return detail::with_weight<L>(*this, weight_v).extra_repr();
  }
  Tensor forward(const Tensor& input) const override {
    return detail::with_weight<L>(*this, normalized_weight()).forward(input);
  }
  /// For a transposed convolution.
  Tensor forward(const Tensor& input, const Shape& output_size) const {
    return detail::with_weight<L>(*this, normalized_weight()).forward(input, output_size);
  }
  void reset_parameters() {
    detail::with_weight<L>(*this, weight_v).reset_parameters();
    weight_g.detach().copy_(detail::weight_lengths(weight_v.detach(), dim_));
  }

  /// The weight that a call uses: `weight_g * weight_v / |weight_v|`.
  Tensor normalized_weight() const { return detail::weight_of_lengths(weight_v, weight_g, dim_); }

  Tensor weight_g;  ///< the lengths
  Tensor weight_v;  ///< the directions

 private:
  int64_t dim_;
};

/// Divides a layer's weight by an estimate of its largest singular value, which each call in
/// training mode improves.
template <class L>
class SpectralNorm : public Model<SpectralNorm<L>, L> {
 public:
  /// Takes over the layer, and draws the first estimate.
  explicit SpectralNorm(L&& layer, const SpectralNormOptions& options = {})
      : Model<SpectralNorm, L>(std::in_place, std::move(layer)),
        settings_{options.n_power_iterations, options.eps,
                  options.dim.value_or(output_dim(static_cast<const L*>(this)))} {
    weight_orig = detail::take_weight("spectral_norm", *this, this->weight);
    detail::SingularVectors first = detail::draw_singular_vectors(weight_orig, settings_);
    weight_u = std::move(first.u);
    weight_v = std::move(first.v);
  }

  void members(Visitor& visitor) override {
    L::members(visitor);
    visitor("weight_orig", weight_orig);
    visitor.buffer("weight_u", weight_u);
    visitor.buffer("weight_v", weight_v);
  }
  std::string extra_repr() const override {
    return detail::with_weight<L>(*this, weight_orig).extra_repr();
  }
  Tensor forward(const Tensor& input) const override { return for_a_call().forward(input); }
  /// For a transposed convolution.
  Tensor forward(const Tensor& input, const Shape& output_size) const {
    return for_a_call().forward(input, output_size);
  }
  void reset_parameters() { detail::with_weight<L>(*this, weight_orig).reset_parameters(); }

  /// `weight_orig` over the present estimate, which this leaves as it is.
  Tensor normalized_weight() const {
    return detail::over_singular_value(weight_orig, {weight_u, weight_v}, settings_.dim);
  }

  Tensor weight_orig;
  Tensor weight_u;  ///< the estimate of the first left singular vector
  Tensor weight_v;  ///< and of the right one

 private:
  static int64_t output_dim(const void* /*layer*/) { return 0; }
  template <int N>
  static int64_t output_dim(const ConvTranspose<N>* /*layer*/) {
    return 1;
  }

  L for_a_call() const {
    if (this->is_training()) detail::iterate_power(weight_orig, {weight_u, weight_v}, settings_);
    return detail::with_weight<L>(*this, normalized_weight());
  }

  detail::PowerIteration settings_;
};

/// A WeightNorm of the layer, which a named one must be moved to.
template <class L>
WeightNorm<L> weight_norm(L layer, const WeightNormOptions& options = {}) {
  return WeightNorm<L>(std::move(layer), options);
}

/// A SpectralNorm of the layer, which a named one must be moved to.
template <class L>
SpectralNorm<L> spectral_norm(L layer, const SpectralNormOptions& options = {}) {
  return SpectralNorm<L>(std::move(layer), options);
}

/// The plain layer, with the normalised weight as a new parameter.
template <class L>
L remove_weight_norm(WeightNorm<L>&& layer) {
  layer.weight = layer.normalized_weight().detach().requires_grad_(layer.weight_v.requires_grad());
  return static_cast<L&&>(layer);
}

/// Likewise.
template <class L>
L remove_spectral_norm(SpectralNorm<L>&& layer) {
  layer.weight =
      layer.normalized_weight().detach().requires_grad_(layer.weight_orig.requires_grad());
  return static_cast<L&&>(layer);
}

}  // namespace retape::nn
