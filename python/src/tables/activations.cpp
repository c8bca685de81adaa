// Activations, dropout, embedding and the ops on directions.

#include "table.h"

namespace retape::python {

template <>
const Choices choices<GeluApproximation> = {"approximate", {"none", "tanh"}};

template <>
const Choices choices<EmbeddingBagMode> = {"mode", {"sum", "mean", "max"}};

namespace {

/// The parameters of embedding_bag from `max_norm` to `mode`, and those after `sparse`.
struct BagSettings {
  MaybeFloat max_norm = {};
  double norm_type = EmbeddingBagOptions().norm_type;
  bool scale_grad_by_freq = false;
  EmbeddingBagMode mode = EmbeddingBagOptions().mode;
};

struct BagContents {
  Tensor per_sample_weights = {};
  bool include_last_offset = false;
  MaybeInt padding_idx = {};
};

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
  nn.function("softsign(input)", softsign);
}

void bind_with_options(const Table& nn) {
  nn.function("leaky_relu(input, negative_slope, inplace=False)",
              either_with<LeakyReluOptions, leaky_relu, leaky_relu_>);
  nn.function("leaky_relu_(input, negative_slope)", leaky_relu_);
  nn.function("elu(input, alpha, inplace=False)", either_with<EluOptions, elu, elu_>);
  nn.function("elu_(input, alpha)", elu_);
  nn.function("celu(input, alpha, inplace=False)", either_with<CeluOptions, celu, celu_>);
  nn.function("celu_(input, alpha)", celu_);
  nn.function("threshold(input, threshold, value, inplace=False)",
              [](In x, const Scalar& limit, const Scalar& value, bool inplace) {
                return (inplace ? threshold_ : threshold)(x, limit, value);
              });
  nn.function("threshold_(input, threshold, value)", threshold_);
  nn.function("softshrink(input, lambd)", softshrink);
  nn.function("gumbel_softmax(logits, tau, hard, eps, dim, *, generator)", gumbel_softmax);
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
  nn.function(
      "embedding_bag(input, weight, offsets=None, max_norm, norm_type, scale_grad_by_freq, mode, "
      "sparse=False, per_sample_weights, include_last_offset, padding_idx)",
      long_running([](In x, In weight, const MaybeTensor& offsets, const BagSettings& settings,
                      bool /*sparse*/, const BagContents& bags) {
        return embedding_bag(
            x, weight, offsets,
            {settings.max_norm, settings.norm_type, settings.scale_grad_by_freq, settings.mode,
             bags.per_sample_weights, bags.include_last_offset, bags.padding_idx});
      }));
  nn.function("one_hot(tensor, num_classes=-1)", long_running(one_hot));
  nn.function("normalize(input, p=2.0, dim=1, eps)",
              [](In x, double p, const MaybeDims& dim, const NormalizeOptions& options) {
                return normalize(x, p, dim, options);
              });
}

// PyTorch has these at its top level too.
void add_distances(const Table& table) {
  table.function("cosine_similarity(x1, x2, dim=1, eps)", cosine_similarity);
  table.function("pairwise_distance(x1, x2, p, eps, keepdim)", pairwise_distance);
  table.function("pdist(input, p=2.0)", long_running(pdist));
}

}  // namespace

void bind_activations(const Table& table) {
  const Table nn = table.submodule("_functional");
  bind_plain(nn);
  bind_with_options(nn);
  bind_embedding_and_dropout(nn);
  add_distances(nn);
  add_distances(table);

  // PyTorch has these at its top level too.
  table.both("prelu(input, weight)", prelu);
  table.function("celu(input, alpha)", celu);
  table.function("celu_(input, alpha)", celu_);
  table.function("threshold(input, threshold, value)", threshold);
  table.function("threshold_(input, threshold, value)", threshold_);
  table.function("selu(input)", selu);
  table.function("selu_(input)", selu_);
  table.function("dropout(input, p, train)",
                 [](In x, double p, bool train) { return dropout(x, {p, train}); });
}

}  // namespace retape::python
