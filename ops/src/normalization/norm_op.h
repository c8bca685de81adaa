#pragma once

#include "retape/kernels/normalization.h"
#include "retape/ops/attributes.h"
#include "retape/ops/op.h"

namespace retape::detail {

/// What tells one norm from another, whatever the shapes.
struct NormKind {
  const char* name;
  int statistics;  ///< how many of NormStatistics it has; one means no centring
  bool keeps_channels_last;
  AutocastRule autocast;
  const kernels::Table<kernels::Norm>* forward;
  const kernels::Table<kernels::NormBackward>* backward;
};

/// How a norm cuts its input into the sets of elements that share a mean and a variance.
enum class NormSets : uint8_t { last_dims, channel_groups, sample_channels, batch_channels };

/// The attributes and the body of every norm's op. Its inputs are the input, the weight, the bias
/// and perhaps a running mean and variance, whose shapes have been checked. It changes none of
/// them.
struct NormBody {
  static constexpr unsigned optional_inputs = 0b11110;

  NormSets sets;
  int64_t count;  ///< of the last dims, or of the groups
  double eps;
  bool has_weight;
  bool given = false;  ///< the running statistics stand in for those of the input

  struct SetLayout {
    Shape view;  ///< a shape for the input in which each set lies along the dims `over`
    Dims over;
    Shape parameter;  ///< the weight's shape, as it broadcasts to that view
  };

  SetLayout layout_in(const Shape& shape) const;
  TensorList results(const NormKind& kind, Inputs inputs) const;
  TensorList gradients(const NormKind& kind, const Context& c) const;
  Tensor output_tangent(const NormKind& kind, const TangentContext& t) const;
  /// `run` calls the op with other attributes.
  TensorList batched_results(const BatchContext& b,
                             FunctionRef<TensorList(const NormBody&, Inputs)> run) const;
  void attributes(AttributeVisitor& a) const {
    a("count", count);
    a("eps", eps);
    a("given", given);
  }

 private:
  class Normalized;

  void run_backward_kernel(const NormKind& kind, const kernels::NormTensors& grads, const Tensor& x,
                           const Tensor& weight, const auto& c) const;
  Tensor fused_tangent(const NormKind& kind, const TangentContext& t) const;
  TensorList composed_gradients(const NormKind& kind, const Context& c) const;
};

template <const NormKind& kind>
struct NormOp : NormBody {
  static constexpr const char* name = kind.name;
  static constexpr int statistics = kind.statistics;
  static constexpr AutocastRule autocast = kind.autocast;

  TensorList forward(Inputs inputs) const { return results(kind, inputs); }
  static void save(Saver& saver) {
    saver.input(0);
    saver.input(1);
    saver.output(1);
    if (statistics == 1) return;
    saver.output(2);
    saver.output(3);
  }
  TensorList backward(const Context& c) const { return gradients(kind, c); }
  TensorList tangent(const TangentContext& t) const { return output_tangent(kind, t); }
  TensorList batch(const BatchContext& b) const {
    return batched_results(
        b, [](const NormBody& body, Inputs inputs) { return call_all(NormOp{body}, inputs); });
  }
};

}  // namespace retape::detail
