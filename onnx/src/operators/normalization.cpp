#include "import/operator.h"

// retape's norms keep their statistics in at least float32, which is what `stash_type` asks for.

namespace retape::onnx {
namespace {

double epsilon_of(Node& n) { return n.real("epsilon", 1e-5F); }

Kernel batch_normalization(Node& n) {
  const bool training = n.flag("training_mode");
  n.require(training || n.output_count() == 1, "with the outputs of training before opset 14");
  return [=, eps = epsilon_of(n), kept = n.real("momentum", 0.9F)](Call& c) -> TensorList {
    const Tensor x = c[0];
    const Tensor mean = c[3];
    const Tensor variance = c[4];
    if (!training && (mean.requires_grad() || variance.requires_grad())) {
      const auto channels = [&](const Tensor& values) { return along(values, 1, x.dim()); };
      return (x - channels(mean)) * channels(c[1] * (variance + eps).rsqrt()) + channels(c[2]);
    }
    if (!training) return batch_norm(x, mean, variance, c[1], c[2], {.eps = eps});
    // Unlike PyTorch, ONNX moves the running variance toward the biased one.
    const Tensor rows = x.detach().transpose(0, 1).flatten(1);
    return {batch_norm(x, {}, {}, c[1], c[2], {.training = true, .eps = eps}),
            rows.mean(1).to(mean.dtype()).lerp(mean.detach(), kept),
            rows.var(1, {.correction = 0}).to(variance.dtype()).lerp(variance.detach(), kept)};
  };
}

Shape from_axis(const Tensor& x, int64_t axis) {
  return x.shape().sublist(checked_axis(axis, x.dim()), x.dim());
}

Kernel layer_normalization(Node& n) {
  n.ignore({"stash_type"});
  return [eps = epsilon_of(n), axis = n.integer("axis", -1)](Call& c) -> TensorList {
    const Tensor x = c[0];
    const Shape sizes = from_axis(x, axis);
    const Tensor scale = c[1];
    const Tensor bias = c.optional(2);
    Tensor result;
    if (scale.shape() == sizes && (!bias.defined() || bias.shape() == sizes)) {
      result = layer_norm(x, sizes, scale, bias, {eps});
    } else {
      result = layer_norm(x, sizes, {}, {}, {eps}) * scale;
      if (bias.defined()) result = result + bias;
    }
    if (!c.wants(1) && !c.wants(2)) return result;
    Dims dims;
    for (int64_t d = 1; d <= sizes.size(); ++d) dims.push_back(-d);
    const Tensor wide = x.to(detail::widened(x.dtype()));
    return {result, wide.mean(dims, {.keepdim = true}),
            (wide.var(dims, {.correction = 0, .keepdim = true}) + eps).rsqrt()};
  };
}

Kernel rms_normalization(Node& n) {
  n.ignore({"stash_type"});
  return [eps = epsilon_of(n), axis = n.integer("axis", -1)](Call& c) {
    const Tensor x = c[0];
    return rms_norm(x, from_axis(x, axis), {}, {eps}).to(c[1].dtype()) * c[1];
  };
}

/// Unlike group_norm, it also takes groups of one element.
Tensor normalized_groups(const Tensor& x, int64_t groups, const Tensor& scale, const Tensor& bias,
                         double eps) {
  if (x.numel() != groups) return group_norm(x, groups, scale, bias, {eps});
  return x * 0 + along(bias, 1, x.dim());
}

Kernel group_normalization(Node& n) {
  n.ignore({"stash_type"});
  const int64_t groups = n.integer("num_groups");
  n.require(groups > 0, "without groups");
  // Before opset 21 there is one scale and one bias for each group.
  return [=, eps = epsilon_of(n), per_group = n.opset() < 21](Call& c) {
    const Tensor x = c[0];
    const auto per_channel = [&](const Tensor& values) {
      return per_group ? values.repeat_interleave(x.size(1) / groups) : values;
    };
    return normalized_groups(x, groups, per_channel(c[1]), per_channel(c[2]), eps);
  };
}

Kernel instance_normalization(Node& n) {
  return [eps = epsilon_of(n)](Call& c) {
    return normalized_groups(c[0], c[0].size(1), c[1], c[2], eps);
  };
}

Kernel lp_normalization(Node& n) {
  return [p = static_cast<double>(n.integer("p", 2)), axis = n.integer("axis", -1)](Call& c) {
    const Tensor x = c[0];
    const Tensor norm = x.norm(p, axis, {.keepdim = true});
    return x / where(norm == 0, 1, norm);
  };
}

Kernel local_response_normalization(Node& n) {
  const int64_t size = n.integer("size");
  n.require(size > 0, "without a size");
  return [=, alpha = n.real("alpha", 1e-4F), beta = n.real("beta", 0.75),
          bias = n.real("bias", 1)](Call& c) {
    const Tensor x = c[0].to(detail::widened(c[0].dtype()));
    const Tensor squares = pad(x.square().transpose(1, -1), {(size - 1) / 2, size / 2});
    const Tensor means = squares.unfold(-1, size, 1).mean(-1).transpose(1, -1);
    return (x / (means * alpha + bias).pow(beta)).to(c[0].dtype());
  };
}

}  // namespace

void add_normalization_operators(Operators& table) {
  constexpr Traits affine = {.weights = inputs_at(1, 2)};
  table.add("BatchNormalization", batch_normalization,
            {.weights = inputs_at(1, 2), .statistics = inputs_at(3, 4)});
  table.add("LayerNormalization", layer_normalization, affine);
  table.add("RMSNormalization", rms_normalization, affine);
  table.add("GroupNormalization", group_normalization, affine);
  table.add("InstanceNormalization", instance_normalization, affine);
  table.add("LpNormalization", lp_normalization);
  table.add("LRN", local_response_normalization);
}

}  // namespace retape::onnx
