// Layers and losses.

#include "ops/wild/call.h"

namespace retape::wild {
namespace {

Tensor rows(Arguments& any) { return any.reals({2, 4, 5}); }
Tensor images(Arguments& any) { return any.reals({2, 4, 5, 6}); }
Tensor per_channel(Arguments& any) { return any.or_none(any.fractions(4)); }
Reduction reduction(Arguments& any) { return any.choice(Reduction::batchmean); }

template <int N>
Sizes<N> each(Arguments& any, int64_t right) {
  Sizes<N> sizes = right;
  for (int64_t& size : sizes.values) size = any.integer(right);
  return sizes;
}

template <int N>
ConvOptions<N> convolving(Arguments& any, int64_t groups) {
  return {each<N>(any, 1), any.flag() ? ConvPadding<N>("same") : each<N>(any, 1), each<N>(any, 1),
          any.integer(groups)};
}

template <int N>
ConvTransposeOptions<N> spreading(Arguments& any) {
  return {each<N>(any, 2), each<N>(any, 1), each<N>(any, 1), any.integer(1), each<N>(any, 1)};
}

template <int N>
MaxPoolOptions<N> maximising(Arguments& any) {
  return {any.flag() ? Sizes<N>() : each<N>(any, 2), each<N>(any, 1), each<N>(any, 1), any.flag()};
}

template <int N>
AvgPoolOptions<N> averaging(Arguments& any) {
  return {any.flag() ? Sizes<N>() : each<N>(any, 2), each<N>(any, 1), any.flag(), any.flag(),
          any.optional(3)};
}

/// Pools with as much padding as is allowed, which lets a window of any size fit.
template <class Options>
Tensor widely(Tensor (*pool)(const Tensor&, Size2, const Options&), Arguments& any) {
  const int64_t size = any.integer(3);
  return pool(images(any), size, {.stride = any.integer(1), .padding = size / 2});
}

InterpolateOptions resampling(Arguments& any, const Shape& size) {
  InterpolateOptions options{.mode = any.choice(InterpolateMode::bilinear)};
  if (any.flag()) {
    options.scale_factor = {any.real(1.5)};
    options.recompute_scale_factor = any.flag();
  } else {
    options.size = any.shape(size);
  }
  if (options.mode >= InterpolateMode::linear) options.align_corners = any.flag();
  return options;
}

}  // namespace

Calls network_calls() {
  return {
      READ(linear(rows(any), any.reals({3, 5}), any.or_none(any.reals(3)))),
      READ(embedding(any.indices({2, 3}), any.reals({4, 5}),
                     {any.optional(1), any.flag() ? std::optional(any.real(1)) : std::nullopt,
                      any.real(2), any.flag()})),
      READ(one_hot(any.indices({2, 3}), any.integer(-1))),
      CALL(dropout(images(any), {any.real(0.5), !any.flag(), any.flag()})),
      CALL(dropout2d(images(any), {any.real(0.5), !any.flag(), any.flag()})),
      READ(scaled_dot_product_attention(
          any.reals({2, 4, 3, 5}), any.reals({2, 4, 6, 5}), any.reals({2, 4, 6, 5}),
          {any.or_none(any.flag() ? any.mask({3, 6}) : any.reals({3, 6})), any.real(0), false,
           any.real(0.5), any.flag()})),
      READ(scaled_dot_product_attention(any.reals({4, 3, 5}), any.reals({2, 6, 5}),
                                        any.reals({2, 6, 3}),
                                        {{}, any.real(0.2), any.flag(), {}, true})),

      READ(conv1d(rows(any), any.reals({6, 2, 3}), any.or_none(any.reals(6)),
                  convolving<1>(any, 2))),
      READ(conv2d(images(any), any.reals({3, 4, 3, 2}), any.or_none(any.reals(3)),
                  convolving<2>(any, 1))),
      READ(conv3d(images(any), any.reals({3, 2, 1, 2, 1}), any.or_none(any.reals(3)),
                  convolving<3>(any, 1))),
      READ(conv_transpose1d(rows(any), any.reals({4, 3, 2}), any.or_none(any.reals(3)),
                            spreading<1>(any))),
      READ(conv_transpose2d(images(any), any.reals({4, 3, 1, 2}), any.or_none(any.reals(3)),
                            spreading<2>(any))),

      CALL(max_pool1d(rows(any), each<1>(any, 3), maximising<1>(any))),
      CALL(max_pool2d(images(any), each<2>(any, 3), maximising<2>(any))),
      CALL(max_pool1d_with_indices(rows(any), each<1>(any, 3), maximising<1>(any))),
      CALL(max_pool2d_with_indices(images(any), each<2>(any, 3), maximising<2>(any))),
      CALL(avg_pool1d(rows(any), each<1>(any, 3), averaging<1>(any))),
      CALL(avg_pool2d(images(any), each<2>(any, 3), averaging<2>(any))),
      CALL(widely(max_pool2d, any)),
      CALL(widely(avg_pool2d, any)),
      READ(adaptive_avg_pool2d(images(any), each<2>(any, 3))),
      CALL(pad(images(any), any.list({1, 2, -1, 1}),
               {any.choice(PadMode::circular), any.scalar(0)})),
      CALL(interpolate(rows(any), resampling(any, 3))),
      CALL(interpolate(images(any), resampling(any, {3, 7}))),

      CALL(batch_norm(images(any), any.fractions(4).data(), any.fractions(4).data(),
                      per_channel(any), per_channel(any),
                      {any.flag(), any.real(0.1), any.real(1e-5)})),
      CALL(batch_norm(rows(any), {}, {}, per_channel(any), per_channel(any), {.training = true})),
      CALL(instance_norm(images(any), any.fractions(4).data(), any.fractions(4).data(),
                         per_channel(any), per_channel(any),
                         {any.flag(), any.real(0.1), any.real(1e-5)})),
      CALL(instance_norm(rows(any), per_channel(any), per_channel(any))),
      CALL(layer_norm(rows(any), any.shape({4, 5}), any.or_none(any.reals({4, 5})),
                      any.or_none(any.reals({4, 5})), {any.real(1e-5)})),
      CALL(group_norm(images(any), any.integer(2), per_channel(any), per_channel(any),
                      {any.real(1e-5)})),
      CALL(rms_norm(rows(any), any.shape(5), any.or_none(any.reals(5)), {any.real(1e-5)})),
      READ(normalize(rows(any), any.real(2), any.list(1), {any.real(1e-12)})),
      READ(cosine_similarity(rows(any), any.reals({4, 1}), any.integer(1), {any.real(1e-8)})),

      READ(cross_entropy(rows(any), any.indices({2, 5}),
                         {per_channel(any), any.integer(1), reduction(any), any.real(0)})),
      READ(cross_entropy(any.reals({2, 4}), any.indices(2),
                         {per_channel(any), any.integer(-100), reduction(any), any.real(0.1)})),
      READ(cross_entropy(rows(any), any.fractions({2, 4, 5}),
                         {per_channel(any), any.integer(-100), reduction(any), any.real(0)})),
      READ(nll_loss(rows(any), any.indices({2, 5}),
                    {per_channel(any), any.integer(1), reduction(any)})),
      READ(mse_loss(any.reals(), any.reals(), {reduction(any), any.or_none(any.fractions())})),
      READ(l1_loss(any.reals(), any.reals(), {reduction(any), any.or_none(any.fractions())})),
      READ(smooth_l1_loss(any.reals(), any.reals(), {reduction(any), any.real(1)})),
      READ(huber_loss(any.reals(), any.reals(),
                      {reduction(any), any.real(1), any.or_none(any.fractions())})),
      READ(binary_cross_entropy(any.fractions(), any.fractions(),
                                {any.or_none(any.fractions(3)), reduction(any)})),
      READ(binary_cross_entropy_with_logits(
          any.reals(), any.fractions(),
          {any.or_none(any.fractions(3)), reduction(any), any.or_none(any.fractions(3))})),
      READ(kl_div(any.reals(), any.fractions(), {reduction(any), any.flag()})),
  };
}

}  // namespace retape::wild
