// Activations, dropout, embedding and the ops on directions.

#include "table.h"

namespace retape::python {

template <>
const Choices choices<GeluApproximation> = {"approximate", {"none", "tanh"}};

namespace {

template <Tensor (*out_of_place)(In), Tensor (*in_place)(In)>
Tensor either(In x, bool inplace) {
  return inplace ? in_place(x) : out_of_place(x);
}

template <class Options, auto out_of_place, auto in_place>
Tensor either_with(In x, const Options& options, bool inplace) {
  return (inplace ? in_place : out_of_place)(x, options);
}

void bind_plain(const Table& nn) {
  nn.function("relu6(input, inplace=False)", either<relu6, relu6_>);
  nn.function("selu(input, inplace=False)", either<selu, selu_>);
  nn.function("silu(input, inplace=False)", either<silu, silu_>);
  nn.function("mish(input, inplace=False)", either<mish, mish_>);
  nn.function("hardswish(input, inplace=False)", either<hardswish, hardswish_>);
  nn.function("hardsigmoid(input, inplace=False)", either<hardsigmoid, hardsigmoid_>);
  nn.function("selu_(input)", selu_);
  nn.function("logsigmoid(input)", logsigmoid);
}

void bind_with_options(const Table& nn) {
  nn.function("leaky_relu(input, negative_slope, inplace=False)",
              either_with<LeakyReluOptions, leaky_relu, leaky_relu_>);
  nn.function("leaky_relu_(input, negative_slope)", leaky_relu_);
  nn.function("elu(input, alpha, inplace=False)", either_with<EluOptions, elu, elu_>);
  nn.function("elu_(input, alpha)", elu_);
  nn.function("hardtanh(input, min_val, max_val, inplace=False)",
              either_with<HardtanhOptions, hardtanh, hardtanh_>);
  nn.function("hardtanh_(input, min_val, max_val)", hardtanh_);
  nn.function("gelu(input, *, approximate)", gelu);
  nn.function("softplus(input, beta, threshold)", softplus);
  nn.function("prelu(input, weight)", prelu);
  nn.function("glu(input, dim=-1)", glu);
}

void bind_embedding_and_dropout(const Table& nn) {
  nn.function("dropout(input, p, training, inplace)", dropout);
  nn.function("dropout2d(input, p, training, inplace)", dropout2d);
  // There are no sparse tensors, so the gradient is dense.
  nn.function(
      "embedding(input, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq, "
      "sparse=False)",
      [](In x, In weight, const EmbeddingOptions& options, bool /*sparse*/) {
        return embedding(x, weight, options);
      });
  nn.function("one_hot(tensor, num_classes=-1)", long_running(one_hot));
  nn.function("normalize(input, p=2.0, dim=1, eps)",
              [](In x, double p, const MaybeDims& dim, const NormalizeOptions& options) {
                return normalize(x, p, dim, options);
              });
  nn.function("cosine_similarity(x1, x2, dim=1, eps)", cosine_similarity);
}

}  // namespace

void bind_activations(const Table& table) {
  const Table nn = table.submodule("_functional");
  bind_plain(nn);
  bind_with_options(nn);
  bind_embedding_and_dropout(nn);

  // PyTorch has these at its top level too.
  table.both("prelu(input, weight)", prelu);
  table.function("selu(input)", selu);
  table.function("selu_(input)", selu_);
  table.function("dropout(input, p, train)",
                 [](In x, double p, bool train) { return dropout(x, {p, train}); });
  table.function("cosine_similarity(x1, x2, dim=1, eps)", cosine_similarity);
}

}  // namespace retape::python
