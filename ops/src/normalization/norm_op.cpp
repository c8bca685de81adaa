#include "normalization/norm_op.h"

#include <functional>
#include <numeric>

#include "reduction/fold.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "retape/tensor.h"
#include "shapes_fit.h"

namespace retape::detail {
namespace {

bool is_centred(const NormKind& kind) { return kind.statistics > 1; }

/// Whether an image or a volume has its channels innermost, gaps or not.
bool has_channels_last(const Tensor& x) {
  if (x.is_contiguous() || (x.dim() != 4 && x.dim() != 5) || x.size(1) == 1) return false;
  int64_t inner = x.stride(1);
  for (int64_t d = x.dim() - 1; d >= 0 && inner > 0; --d) {
    if (d == 1 || x.size(d) == 1) continue;
    if (x.stride(d) <= inner) return false;
    inner = x.stride(d);
  }
  return inner > 0;
}

Tensor laid_out(const Tensor& x, bool channels_last) {
  if (!channels_last) return x.contiguous();
  if (x.dim() == 4) return x.contiguous(MemoryFormat::channels_last);
  return x.movedim(1, -1).contiguous().movedim(-1, 1);
}

Tensor as_parameter(const Tensor& parameter, DType dtype) {
  return parameter.defined() ? parameter.contiguous().to(dtype) : Tensor();
}

void check_dtypes(const NormKind& kind, Inputs inputs) {
  const DType dtype = inputs[0].dtype();
  RETAPE_CHECK(is_floating_point(dtype), DTypeError, "{}: expected a floating-point input, got {}",
               kind.name, dtype);
  constexpr const char* roles[] = {"input", "weight", "bias", "running mean", "running variance"};
  for (int64_t i = 1; i < inputs.size(); ++i) {
    if (!inputs[i].defined()) continue;
    const DType other = inputs[i].dtype();
    // PyTorch's RMS norm alone takes a weight of any precision.
    const bool fits =
        is_centred(kind) ? other == dtype || other == widened(dtype) : is_floating_point(other);
    RETAPE_CHECK(fits, DTypeError,
                 "{}: the input is {} and the {} is {}; convert one of them with to()", kind.name,
                 dtype, roles[i], other);
  }
}

}  // namespace

NormBody::SetLayout NormBody::layout_in(const Shape& shape) const {
  const auto product = [&](int64_t first, int64_t last) {
    return std::accumulate(shape.begin() + first, shape.begin() + last, int64_t{1},
                           std::multiplies());
  };
  const int64_t rank = shape.size();
  if (sets == NormSets::last_dims) {
    const int64_t length = product(rank - count, rank);
    return {{product(0, rank - count), length}, 1, length};
  }
  const int64_t channels = shape[1];
  if (sets == NormSets::batch_channels) {
    return {{shape[0], channels, product(2, rank)}, {0, 2}, {channels, 1}};
  }
  const int64_t groups = sets == NormSets::channel_groups ? count : channels;
  const int64_t width = sets == NormSets::channel_groups ? channels / groups : 1;
  return {{shape[0], groups, width, product(2, rank)}, {2, 3}, {groups, width, 1}};
}

TensorList NormBody::results(const NormKind& kind, Inputs inputs) const {
  check_dtypes(kind, inputs);
  const Tensor x = laid_out(inputs[0], kind.keeps_channels_last && has_channels_last(inputs[0]));
  const SetLayout layout = layout_in(x.shape());
  const int64_t parameter_size = checked_numel(kind.name, layout.parameter);
  for (const Tensor& parameter : inputs.after(1)) {
    check_shapes_fit(kind.name, !parameter.defined() || parameter.numel() == parameter_size);
  }
  const DType wide = widened(x.dtype());
  kernels::NormStatistics statistics{.eps = eps, .given = given};
  if (given) {
    statistics.variance = as_parameter(inputs[4], wide);
    statistics.inverse_std = (statistics.variance + eps).rsqrt_();
    // A copy, since a call in training may change the running mean before the backward reads it.
    statistics.mean = as_parameter(inputs[3], wide).clone();
  } else {
    int64_t set_size = 1;
    for (const int64_t dim : layout.over) set_size *= layout.view[dim];
    const int64_t set_count = x.numel() > 0 ? x.numel() / set_size : 0;
    statistics.inverse_std = make_empty(set_count, wide, x.device());
    if (is_centred(kind)) {
      statistics.mean = make_empty(set_count, wide, x.device());
      statistics.mean_rest = make_empty(set_count, wide, x.device());
    }
    if (kind.statistics > 3) statistics.variance = make_empty(set_count, wide, x.device());
  }

  TensorList all = make_like(x, x.dtype());
  if (x.numel() > 0) {
    const auto& kernel = given ? kernels::batch_norm : *kind.forward;
    kernel.on(x)({x, as_parameter(inputs[1], wide), as_parameter(inputs[2], wide), all[0]},
                 statistics);
  }
  all.push_back(std::move(statistics.inverse_std));
  if (is_centred(kind)) {
    all.push_back(statistics.mean);
    // A given mean has no rest, so it fills that place too, where nothing reads it.
    all.push_back(given ? statistics.mean : statistics.mean_rest);
  }
  if (kind.statistics > 3) all.push_back(std::move(statistics.variance));
  return all;
}

TensorList NormBody::gradients(const NormKind& kind, const Context& c) const {
  if (c.recording() || c.grad().numel() == 0) return composed_gradients(kind, c);
  const bool channels_last = kind.keeps_channels_last && has_channels_last(c.input(0));
  const Tensor x = laid_out(c.input(0), channels_last);
  const DType wide = widened(x.dtype());
  const kernels::NormTensors grads{
      .input = c.wants(0) ? make_like(x, x.dtype()) : Tensor(),
      .weight = c.wants(1) ? make_empty(c.shape(1), wide, x.device()) : Tensor(),
      .bias = c.wants(2) ? make_empty(c.shape(2), wide, x.device()) : Tensor(),
      .output = laid_out(c.grad(), channels_last)};
  const auto& kernel = given ? kernels::batch_norm_backward : *kind.backward;
  kernel.on(x)(grads, x, has_weight ? as_parameter(c.input(1), wide) : Tensor(),
               {.inverse_std = c.output(1),
                .mean = is_centred(kind) ? c.output(2) : Tensor(),
                .mean_rest = is_centred(kind) && !given ? c.output(3) : Tensor(),
                .eps = eps,
                .given = given});
  TensorList all = {grads.input, grads.weight, grads.bias};
  all.resize(c.input_count());
  return all;
}

// The input's own statistics are computed again, since the saved ones have no history. As
// constants, those first bring each set to a size near 1, where no power leaves the range.
TensorList NormBody::composed_gradients(const NormKind& kind, const Context& c) const {
  const SetLayout layout = layout_in(c.input(0).shape());
  const auto& [view, over, parameter] = layout;
  const auto average = [&](const Tensor& x) { return x.mean(layout.over, {.keepdim = true}); };
  const auto centred = [&](const Tensor& x) { return is_centred(kind) ? x - average(x) : x; };
  const Tensor x = widen(c.input(0)).reshape(view);
  const Tensor g = widen(c.grad()).reshape(view);
  Tensor normal = x;
  Tensor inverse_std = ones({}, {x.dtype(), x.device()});
  if (x.numel() > 0) {
    Shape of_sets = view;
    for (const int64_t dim : over) of_sets[dim] = 1;
    inverse_std = c.output(1).view(of_sets);
    // The difference of two halves cannot overflow.
    normal = is_centred(kind)
                 ? (c.output(2).view(of_sets) * -0.5).add(x, {.alpha = 0.5}) * (inverse_std * 2)
                 : x * inverse_std;
  }
  Tensor correction;
  if (!given) {
    normal = centred(normal);
    const Tensor scaled_eps = (inverse_std.to(float64) * eps * inverse_std).to(x.dtype());
    correction = (average(normal.square()) + scaled_eps).rsqrt();
    normal = normal * correction;
  }

  TensorList all;
  all.resize(c.input_count());
  if (c.wants(0)) {
    Tensor weighted = has_weight ? g * c.input(1).to(g.dtype()).reshape(parameter) : g;
    if (!given) weighted = (centred(weighted) - normal * average(weighted * normal)) * correction;
    all[0] = (weighted * inverse_std).reshape(c.shape(0));
  }
  if (c.wants(1)) all[1] = (g * normal).sum_to_size(parameter).reshape(c.shape(1));
  if (c.wants(2)) all[2] = g.sum_to_size(parameter).reshape(c.shape(2));
  return all;
}

}  // namespace retape::detail
