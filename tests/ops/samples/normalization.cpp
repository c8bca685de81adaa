#include "ops/samples/entry.h"

namespace retape::testing {
namespace {

/// Running statistics have no gradient. Every input of a sample gets one, so the call makes these.
Tensor running(const Tensor& x) { return (arange(x.size(1), x.options()) + 1) / 2; }

}  // namespace

OP(layer_norm) {
  SAMPLE((reals({2, 2, 3}), reals({2, 3}), reals({2, 3})), layer_norm(a, {2, 3}, b, c));
  SAMPLE((reals({2, 5}), reals(5)), layer_norm(a, 5, {}, b, {.eps = 0.1}));
  WILD(layer_norm(rows(any), any.shape({4, 5}), any.or_none(any.reals({4, 5})),
                  any.or_none(any.reals({4, 5})), {any.real(1e-5)}));
}

OP(rms_norm) {
  SAMPLE((reals({2, 5}), reals(5)), rms_norm(a, 5, b, {.eps = 0.1}));
  SAMPLE((complexes({2, 3}), complexes(3)), rms_norm(a, 3, b, {.eps = 2}));
  WILD(rms_norm(rows(any), any.shape(5), any.or_none(any.reals(5)), {any.real(1e-5)}));
}

OP(group_norm) {
  SAMPLE((reals({2, 4, 3}), reals(4), reals(4)), group_norm(a, 2, b, c));
  SAMPLE((reals({2, 4, 2, 1})), group_norm(channels_last(a), 2));
  WILD(group_norm(images(any), any.integer(2), per_channel(any), per_channel(any),
                  {any.real(1e-5)}));
}

OP(instance_norm) {
  SAMPLE((reals({2, 2, 4}), reals(2), reals(2)), instance_norm(a, running(a), running(a), b, c));
  SAMPLE((reals({2, 2, 2}), reals(2)),
         instance_norm(a, running(a), running(a), b, {}, {.use_input_stats = false}));
  WILD(instance_norm(images(any), any.fractions(4).data(), any.fractions(4).data(),
                     per_channel(any), per_channel(any),
                     {any.flag(), any.real(0.1), any.real(1e-5)}));
  WILD(instance_norm(rows(any), per_channel(any), per_channel(any)));
}

OP(batch_norm) {
  SAMPLE((reals({2, 2, 3}), reals(2), reals(2)),
         batch_norm(a, running(a), running(a), b, c, {.training = true}));
  SAMPLE((reals({2, 3, 2, 1})), batch_norm(channels_last(a), {}, {}, {}, {}, {.training = true}));
  SAMPLE((reals({1, 3, 2, 1}), reals(3), reals(3)),
         batch_norm(channels_last(a), running(a), running(a), b, c));
  WILD(batch_norm(images(any), any.fractions(4).data(), any.fractions(4).data(), per_channel(any),
                  per_channel(any), {any.flag(), any.real(0.1), any.real(1e-5)}));
  WILD(batch_norm(rows(any), {}, {}, per_channel(any), per_channel(any), {.training = true}));
}

OP(scaled_dot_product_attention, Operands::small) {
  SAMPLE((reals({3, 2}), reals({2, 2}), reals({2, 3})),
         scaled_dot_product_attention(a, b, c, {.is_causal = true}));
  SAMPLE((reals({2, 2, 2}), reals({1, 3, 2}), reals({1, 3, 1}), reals({2, 3})),
         scaled_dot_product_attention(a, b, c, {.attn_mask = d, .scale = 0.4, .enable_gqa = true}));
  SAMPLE((reals({2, 1}), reals({5, 1}), reals({5, 2}), reals(5)),
         scaled_dot_product_attention(a, b, c, {.attn_mask = d, .dropout_p = 0.4}));
  SAMPLE((reals({2, 2}), reals({3, 2}), tensor({{true, false, true}, {false, false, false}})),
         scaled_dot_product_attention(a, b, b, {.attn_mask = c}));
  WILD(scaled_dot_product_attention(any.reals({2, 4, 3, 5}), any.reals({2, 4, 6, 5}),
                                    any.reals({2, 4, 6, 5}),
                                    {any.or_none(any.flag() ? any.mask({3, 6}) : any.reals({3, 6})),
                                     any.real(0), false, any.real(0.5), any.flag()}));
  WILD(scaled_dot_product_attention(any.reals({4, 3, 5}), any.reals({2, 6, 5}),
                                    any.reals({2, 6, 3}),
                                    {{}, any.real(0.2), any.flag(), {}, true}));
}

}  // namespace retape::testing
