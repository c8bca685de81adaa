// Activations, dropout, embedding and the ops on directions.

#include "table.h"

namespace retape::python {
namespace {

template <Tensor (*out_of_place)(In), Tensor (*in_place)(In)>
Tensor either(In x, bool inplace) {
  return inplace ? in_place(x) : out_of_place(x);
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
  nn.function("leaky_relu(input, negative_slope=0.01, inplace=False)",
              [](In x, double slope, bool inplace) {
                return (inplace ? leaky_relu_ : leaky_relu)(x, {slope});
              });
  nn.function("leaky_relu_(input, negative_slope=0.01)",
              [](In x, double slope) { return leaky_relu_(x, {slope}); });
  nn.function("elu(input, alpha=1.0, inplace=False)",
              [](In x, double alpha, bool inplace) { return (inplace ? elu_ : elu)(x, {alpha}); });
  nn.function("elu_(input, alpha=1.0)", [](In x, double alpha) { return elu_(x, {alpha}); });
  nn.function("hardtanh(input, min_val=-1.0, max_val=1.0, inplace=False)",
              [](In x, double low, double high, bool inplace) {
                return (inplace ? hardtanh_ : hardtanh)(x, {low, high});
              });
  nn.function("hardtanh_(input, min_val=-1.0, max_val=1.0)",
              [](In x, double low, double high) { return hardtanh_(x, {low, high}); });
  nn.function("gelu(input, *, approximate='none')", [](In x, std::string_view name) {
    return gelu(
        x, {static_cast<GeluApproximation>(position_of("approximate", name, {"none", "tanh"}))});
  });
  nn.function("softplus(input, beta=1.0, threshold=20.0)",
              [](In x, double beta, double threshold) { return softplus(x, {beta, threshold}); });
  nn.function("prelu(input, weight)", prelu);
  nn.function("glu(input, dim=-1)", glu);
}

void bind_embedding_and_dropout(const Table& nn) {
  nn.function("dropout(input, p=0.5, training=True, inplace=False)",
              [](In x, double p, bool training, bool inplace) {
                return dropout(x, {p, training, inplace});
              });
  nn.function("dropout2d(input, p=0.5, training=True, inplace=False)",
              [](In x, double p, bool training, bool inplace) {
                return dropout2d(x, {p, training, inplace});
              });
  // There are no sparse tensors, so the gradient is dense.
  nn.function(
      "embedding(input, weight, padding_idx=None, max_norm=None, norm_type=2.0, "
      "scale_grad_by_freq=False, sparse=False)",
      [](In x, In weight, MaybeInt padding_idx, MaybeFloat max_norm, double norm_type,
         bool by_frequency, bool /*sparse*/) {
        return embedding(x, weight, {padding_idx, max_norm, norm_type, by_frequency});
      });
  nn.function("one_hot(tensor, num_classes=-1)", long_running(one_hot));
  nn.function(
      "normalize(input, p=2.0, dim=1, eps=1e-12)",
      [](In x, double p, const MaybeDims& dim, double eps) { return normalize(x, p, dim, {eps}); });
  nn.function(
      "cosine_similarity(x1, x2, dim=1, eps=1e-08)",
      [](In a, In b, int64_t dim, double eps) { return cosine_similarity(a, b, dim, {eps}); });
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
  table.function(
      "cosine_similarity(x1, x2, dim=1, eps=1e-08)",
      [](In a, In b, int64_t dim, double eps) { return cosine_similarity(a, b, dim, {eps}); });
}

}  // namespace retape::python
