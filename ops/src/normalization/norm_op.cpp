#include "normalization/norm_op.h"

#include <functional>
#include <numeric>

#include "bilinear.h"
#include "convolution/convolution.h"
#include "reduction/fold.h"
#include "retape/autograd/thread_state.h"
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

// `c` is a Context or a TangentContext, and `weight` may be undefined.
void NormBody::run_backward_kernel(const NormKind& kind, const kernels::NormTensors& grads,
                                   const Tensor& x, const Tensor& weight, const auto& c) const {
  const auto& kernel = given ? kernels::batch_norm_backward : *kind.backward;
  kernel.on(x)(grads, x, as_parameter(weight, widened(x.dtype())),
               {.inverse_std = c.output(1),
                .mean = is_centred(kind) ? c.output(2) : Tensor(),
                .mean_rest = is_centred(kind) && !given ? c.output(3) : Tensor(),
                .eps = eps,
                .given = given});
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
  run_backward_kernel(kind, grads, x, has_weight ? c.input(1) : Tensor(), c);
  TensorList all = {grads.input, grads.weight, grads.bias};
  all.resize(c.input_count());
  return all;
}

/// The input with each set brought to unit variance, in differentiable ops, in the sets' layout.
///
/// The input's own statistics are computed again, since the saved ones have no history. As
/// constants, those first bring each set to a size near 1, where no power leaves the range.
class NormBody::Normalized {
 public:
  /// `call` is a Context or a TangentContext.
  Normalized(const NormBody& body, const NormKind& kind, const auto& call)
      : layout(body.layout_in(call.input(0).shape())), is_centred_(is_centred(kind)) {
    const Tensor x = in_sets(call.input(0));
    values = x;
    inverse_std_ = ones({}, {x.dtype(), x.device()});
    if (x.numel() > 0) {
      Shape of_sets = layout.view;
      for (const int64_t dim : layout.over) of_sets[dim] = 1;
      inverse_std_ = call.output(1).view(of_sets);
      // The difference of two halves cannot overflow.
      values = is_centred_ ? (call.output(2).view(of_sets) * -0.5).add(x, {.alpha = 0.5}) *
                                 (inverse_std_ * 2)
                           : x * inverse_std_;
    }
    if (body.given) return;
    values = centred(values);
    const Tensor scaled_eps = (inverse_std_.to(float64) * body.eps * inverse_std_).to(x.dtype());
    correction_ = (average(values.square()) + scaled_eps).rsqrt();
    values = values * correction_;
  }

  Tensor in_sets(const Tensor& x) const { return widen(x).reshape(layout.view); }
  Tensor as_factor(const Tensor& parameter) const {
    return parameter.to(values.dtype()).reshape(layout.parameter);
  }

  /// The Jacobian of `values` is symmetric, so this serves both gradients and tangents.
  Tensor times_jacobian(const Tensor& v) const {
    if (!correction_.defined()) return v * inverse_std_;
    return (centred(v) - values * average(v * values)) * correction_ * inverse_std_;
  }

  SetLayout layout;
  Tensor values;

 private:
  Tensor average(const Tensor& x) const { return x.mean(layout.over, {.keepdim = true}); }
  Tensor centred(const Tensor& x) const { return is_centred_ ? x - average(x) : x; }

  bool is_centred_;
  Tensor inverse_std_;
  Tensor correction_;  ///< undefined if the statistics are given
};

TensorList NormBody::composed_gradients(const NormKind& kind, const Context& c) const {
  const Normalized normal(*this, kind, c);
  const Shape& parameter = normal.layout.parameter;
  const Tensor g = normal.in_sets(c.grad());
  TensorList all;
  all.resize(c.input_count());
  if (c.wants(0)) {
    all[0] = normal.times_jacobian(has_weight ? g * normal.as_factor(c.input(1)) : g)
                 .reshape(c.shape(0));
  }
  if (c.wants(1)) all[1] = (g * normal.values).sum_to_size(parameter).reshape(c.shape(1));
  if (c.wants(2)) all[2] = g.sum_to_size(parameter).reshape(c.shape(2));
  return all;
}

// The Jacobian before the weight is symmetric, so the backward's kernel gives a tangent too.
Tensor NormBody::fused_tangent(const NormKind& kind, const TangentContext& t) const {
  const bool channels_last = kind.keeps_channels_last && has_channels_last(t.input(0));
  const Tensor x = laid_out(t.input(0), channels_last);
  const kernels::NormTensors steps{.input = empty_like(x),
                                   .output = laid_out(t.of(0), channels_last)};
  // The kernel applies the weight first, which comes to the same only if it is one number a set.
  const bool weights_sets = sets == NormSets::batch_channels || sets == NormSets::sample_channels;
  run_backward_kernel(kind, steps, x, weights_sets ? t.input(1) : Tensor(), t);
  if (weights_sets || !has_weight) return steps.input;
  return steps.input.mul_(sets == NormSets::last_dims ? t.input(1)
                                                      : per_channel(t.input(1), x.dim()));
}

Tensor NormBody::output_tangent(const NormKind& kind, const TangentContext& t) const {
  RETAPE_CHECK(!t.has(3) && !t.has(4), AutogradError,
               "{}: running statistics have no derivative; detach them", kind.name);
  const TransformCounts& open = thread_state.transforms;
  const bool is_final = open.dual_levels == 1 && open.vmaps == 0 && !t.output().requires_grad() &&
                        !t.of(0).requires_grad();
  if (is_final && !t.has(1) && !t.has(2) && t.output().numel() > 0) return fused_tangent(kind, t);
  const Normalized normal(*this, kind, t);
  Tensor sum = t.has(0) ? normal.times_jacobian(normal.in_sets(t.of(0))) : Tensor();
  if (t.has(0) && has_weight) sum = sum * normal.as_factor(t.input(1));
  if (t.has(1)) sum = sum_of_tangents(sum, normal.values * normal.as_factor(t.of(1)));
  if (t.has(2)) sum = sum_of_tangents(sum, normal.as_factor(t.of(2)));
  return sum.expand(normal.layout.view).reshape(t.output().shape());
}

TensorList NormBody::batched_results(const BatchContext& b,
                                     FunctionRef<TensorList(const NormBody&, Inputs)> run) const {
  bool shares_parameters = true;
  for (int64_t i = 1; i < b.input_count(); ++i) {
    shares_parameters = shares_parameters && !b.is_batched(i);
  }
  const Tensor& sample = b.sample(0);
  // Where a set spans dim 0, the samples lie side by side as channels, each with its parameters.
  const bool as_channels = sets == NormSets::batch_channels && !(given && shares_parameters);
  const bool scales_later = !as_channels && !shares_parameters;
  const bool folds = !as_channels && sets != NormSets::last_dims;

  TensorList inputs = as_channels ? b.batched(0).transpose(0, 1).flatten(1, 2)
                      : folds     ? b.folded(0)
                                  : b.batched(0);
  for (int64_t i = 1; i < b.input_count(); ++i) {
    inputs.push_back(as_channels ? b.folded(i) : scales_later ? Tensor() : b.input(i));
  }
  NormBody body = *this;
  if (scales_later) {
    body.has_weight = false;
    if (sample.is_floating_point()) inputs[0] = widen(inputs[0]);
  }
  TensorList all = run(body, InputList().add_all(inputs));

  Tensor& output = all[0];
  if (as_channels) output = output.unflatten(1, {b.size(), sample.size(1)}).transpose(0, 1);
  if (folds) output = b.unfolded(output);
  if (scales_later) {
    const auto spread = [&](int64_t i) {
      if (sets == NormSets::last_dims) return b.aligned(i, sample.dim());
      Shape shape = Shape::filled(sample.dim() + 1, 1);
      shape[0] = b.size();
      shape[2] = sample.size(1);
      return b.batched(i).reshape(shape);
    };
    if (b.input(1).defined()) output = output * spread(1);
    if (b.input(2).defined()) output = output + spread(2);
    output = output.to(sample.dtype());
  }
  for (int64_t k = 1; k < all.size(); ++k) {
    all[k] = given && !as_channels ? all[k].expand({b.size(), -1}) : b.unfolded(all[k]);
  }
  return all;
}

}  // namespace retape::detail
