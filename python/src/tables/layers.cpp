// What the classes of retape.nn are built on, and retape.nn.init.

#include "retape/nn/detail/forms.h"
#include "retape/nn/detail/transformer_blocks.h"
#include "retape/nn/init.h"
#include "retape/nn/parameter_vector.h"
#include "retape/nn/transformer.h"
#include "table.h"

namespace retape::python {
namespace {

using MaybeTensors = std::vector<MaybeTensor>;

// ---- State

StateDict state_in(nb::handle dict) {
  if (!PyDict_Check(dict.ptr())) raise(PyExc_TypeError, "expected a dict");
  StateDict state;
  for (const auto [key, value] : nb::borrow<nb::dict>(dict)) {
    std::string_view name;
    const Tensor* tensor = unwrap(value);
    if (!load(key, name) || !tensor) raise(PyExc_TypeError, "a state dict maps names to tensors");
    state.set(std::string(name), *tensor);
  }
  return state;
}

void bind_state(const Table& table) {
  table.function("load_state(target, source, strict)",
                 [](nb::handle target, nb::handle source, bool strict) -> nb::object {
                   const auto keys =
                       detail::load_state(state_in(target), state_in(source), {strict});
                   return nb::make_tuple(list_of(keys.missing_keys), list_of(keys.unexpected_keys));
                 });
  table.function("turns_complex(tensors, dtype)", detail::turns_complex);
  table.function(
      "converted_member(tensor, device, dtype, memory_format, to_complex)",
      [](In x, MaybeDevice device, MaybeDType dtype, MaybeFormat format, bool to_complex) {
        return detail::converted_member(
            x, {device, dtype, format.value_or(MemoryFormat::preserve), to_complex});
      });
  table.function("parameters_to_vector(parameters)", nn::parameters_to_vector);
  table.function("vector_to_parameters(vec, parameters)", nn::vector_to_parameters);
}

// ---- Layers

// Python gives None for "same", and no convolution has an empty list of sizes.
std::optional<Shape> unless_same(const MaybeDims& padding) {
  return padding.empty() ? std::nullopt : std::optional<Shape>(padding);
}

void bind_dense(const Table& table) {
  table.function("reset_dense(weight, bias)",
                 [](In weight, const MaybeTensor& bias) { detail::reset_dense(weight, bias); });
  table.function("reset_embedding(weight, padding_idx)", detail::reset_embedding);
  table.function(
      "convolution_weight_shape(transposed, in_channels, out_channels, kernel_size, stride, "
      "padding, dilation, output_padding, groups)",
      [](bool transposed, int64_t in, int64_t out, const Shape& kernel, const Shape& stride,
         const MaybeDims& padding, const Shape& dilation, const Shape& extra, int64_t groups) {
        return detail::convolution_weight_shape(
            {transposed, in, out, kernel, stride, unless_same(padding), dilation, extra, groups});
      });
  table.function(
      "pad_for_convolution(input, weight, padding, dilation, padding_mode)",
      [](In x, In weight, const MaybeDims& padding, const Shape& dilation, std::string_view mode) {
        const int position =
            position_of("padding_mode", mode, {"zeros", "reflect", "replicate", "circular"});
        return detail::pad_for_convolution(x, weight, unless_same(padding), dilation,
                                           static_cast<PadMode>(position));
      });
  table.function("output_padding_for(output_size, input, weight, stride, padding, dilation)",
                 detail::output_padding_for);
}

detail::NormTensors norm_tensors(const MaybeTensors& t) {
  RETAPE_CHECK(t.size() == 5, ValueError, "a norm has 5 tensors, got {}", t.size());
  return {t[0], t[1], t[2], t[3], t[4]};
}

void bind_norms(const Table& table) {
  table.function(
      "batch_norm_layer(input, tensors, training, momentum, eps)",
      [](In x, const MaybeTensors& tensors, bool training, MaybeFloat momentum, double eps) {
        return detail::batch_norm_layer(x, norm_tensors(tensors), training, momentum, eps);
      });
  table.function("instance_norm_layer(input, batched, tensors, use_input_stats, momentum, eps)",
                 [](In x, bool batched, const MaybeTensors& tensors, bool use_input_stats,
                    MaybeFloat momentum, double eps) {
                   return detail::instance_norm_layer(x, batched, norm_tensors(tensors),
                                                      use_input_stats, momentum, eps);
                 });
}

// The sublayers are Python's own callables, so their hooks run and subclasses can override them.
void bind_transformer(const Table& table) {
  using Layer = nb::handle;
  table.function(
      "encoder_layer(src, norm_first, self_attention, feed_forward, norm1, norm2) -> Tensor",
      [](nb::handle src, bool norm_first, Layer attend, Layer feed, Layer norm1, Layer norm2) {
        return detail::encoder_layer(nb::borrow(src), norm_first, attend, feed, norm1, norm2);
      });
  table.function(
      "decoder_layer(tgt, norm_first, self_attention, cross_attention, feed_forward, norm1, norm2, "
      "norm3) -> Tensor",
      [](nb::handle tgt, bool norm_first, Layer attend, Layer recall, Layer feed, Layer norm1,
         Layer norm2, Layer norm3) {
        return detail::decoder_layer(nb::borrow(tgt), norm_first, attend, recall, feed, norm1,
                                     norm2, norm3);
      });
  table.function("reset_transformer(parameters)", detail::reset_transformer);
  table.function("generate_square_subsequent_mask(sz, device, dtype)",
                 [](int64_t size, MaybeDevice device, MaybeDType dtype) {
                   return nn::Transformer::generate_square_subsequent_mask(size, {dtype, device});
                 });
  table.function("feed_forward(x, linear1, activation, dropout, linear2, dropout2) -> Tensor",
                 [](nb::handle x, Layer linear1, Layer activation, Layer dropout, Layer linear2,
                    Layer dropout2) {
                   return detail::feed_forward(nb::borrow(x), linear1, activation, dropout, linear2,
                                               dropout2);
                 });
}

detail::AttentionWeights attention_weights(const MaybeTensors& w) {
  RETAPE_CHECK(w.size() == 7, ValueError, "attention: expected 7 weights, got {}", w.size());
  return {w[0], w[1], w[2], w[3], w[4], w[5], w[6]};
}

void bind_attention(const Table& table) {
  table.function("reset_attention(weights, out_bias)",
                 [](const MaybeTensors& weights, const MaybeTensor& out_bias) {
                   detail::reset_attention(attention_weights(weights), out_bias);
                 });
  table.function(
      "attend(query, key, value, weights, num_heads, dropout, add_zero_attn, batch_first, "
      "training, key_padding_mask, need_weights, attn_mask, average_attn_weights, is_causal)",
      long_running([](In query, In key, In value, const MaybeTensors& weights, int64_t heads,
                      double dropout, bool add_zero, bool batch_first, bool training,
                      const MaybeTensor& padding, bool need_weights, const MaybeTensor& mask,
                      bool average, bool is_causal) {
        const auto result = detail::attend(query, key, value, attention_weights(weights),
                                           {heads, dropout, add_zero, batch_first}, training,
                                           {padding, need_weights, mask, average, is_causal});
        return Tensors{result.output, result.weights};
      }));
}

// ---- nn.init

nn::Nonlinearity nonlinearity_named(std::string_view name) {
  for (const char* linear :
       {"conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"}) {
    if (name == linear) return nn::Nonlinearity::linear;
  }
  return static_cast<nn::Nonlinearity>(position_of(
      "nonlinearity", name, {"linear", "sigmoid", "tanh", "relu", "leaky_relu", "selu"}));
}

template <Tensor (*Fill)(In, const nn::init::KaimingOptions&)>
Tensor kaiming(In x, double a, std::string_view mode, std::string_view nonlinearity,
               Generator* generator) {
  const auto fan = static_cast<nn::init::FanMode>(position_of("mode", mode, {"fan_in", "fan_out"}));
  return Fill(x, {a, fan, nonlinearity_named(nonlinearity), generator});
}

void bind_init(const Table& table) {
  namespace init = nn::init;
  table.function("calculate_gain(nonlinearity, param=None) -> float",
                 [](std::string_view name, MaybeFloat param) {
                   return Scalar(init::calculate_gain(nonlinearity_named(name), param));
                 });
  table.function("constant_(tensor, val)", init::constant_);
  table.function("zeros_(tensor)", init::zeros_);
  table.function("ones_(tensor)", init::ones_);
  table.function("eye_(tensor)", init::eye_);
  table.function("dirac_(tensor, groups=1)", init::dirac_);
  table.function("uniform_(tensor, a=0.0, b=1.0, generator)", init::uniform_);
  table.function("normal_(tensor, mean=0.0, std=1.0, generator)", init::normal_);
  table.function("trunc_normal_(tensor, mean, std, a, b, generator)", init::trunc_normal_);
  table.function("sparse_(tensor, sparsity, std, generator)", init::sparse_);
  table.function("xavier_uniform_(tensor, gain, generator)", init::xavier_uniform_);
  table.function("xavier_normal_(tensor, gain, generator)", init::xavier_normal_);
  table.function("orthogonal_(tensor, gain=1, generator)", init::orthogonal_);
  const char* rest = "(tensor, a=0, mode='fan_in', nonlinearity='leaky_relu', generator=None)";
  table.function(fmt::format("kaiming_uniform_{}", rest), kaiming<init::kaiming_uniform_>);
  table.function(fmt::format("kaiming_normal_{}", rest), kaiming<init::kaiming_normal_>);
}

}  // namespace

void bind_layers(const Table& table) {
  const Table forms = table.submodule("_nn");
  for (const auto bind : {bind_state, bind_dense, bind_norms, bind_attention, bind_transformer})
    bind(forms);
  bind_init(table.submodule("_init"));
}

}  // namespace retape::python
