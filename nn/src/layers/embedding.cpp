#include "retape/nn/embedding.h"

#include "parameter.h"
#include "repr.h"
#include "retape/nn/detail/forms.h"
#include "retape/nn/init.h"

namespace retape {

void detail::reset_embedding(const Tensor& weight, std::optional<int64_t> padding_idx) {
  nn::init::normal_(weight);
  if (padding_idx) weight.detach().select(0, *padding_idx).zero_();
}

namespace nn {

Embedding::Embedding(int64_t num_embeddings, int64_t embedding_dim,
                     const nn::EmbeddingOptions& options)
    : LayerWith(
          {options.padding_idx, options.max_norm, options.norm_type, options.scale_grad_by_freq}),
      weight(detail::make_parameter("Embedding", {num_embeddings, embedding_dim},
                                    {options.dtype, options.device})) {
  if (padding_idx) {
    RETAPE_CHECK(*padding_idx >= -num_embeddings && *padding_idx < num_embeddings, IndexError,
                 "Embedding: padding_idx {} is out of range for {} rows", *padding_idx,
                 num_embeddings);
    if (*padding_idx < 0) *padding_idx += num_embeddings;
  }
  reset_parameters();
}

void Embedding::members(Visitor& visitor) { visitor("weight", weight); }

std::string Embedding::extra_repr() const {
  using detail::shown_if;
  return fmt::format("{}, {}", weight.size(0), weight.size(1)) +
         shown_if(padding_idx.has_value(), "padding_idx", padding_idx.value_or(0)) +
         shown_if(max_norm.has_value(), "max_norm", detail::repr(max_norm)) +
         shown_if(norm_type != 2, "norm_type", detail::repr(norm_type)) +
         shown_if(scale_grad_by_freq, "scale_grad_by_freq", "True");
}

Tensor Embedding::forward(const Tensor& input) const { return embedding(input, weight, *this); }

void Embedding::reset_parameters() { detail::reset_embedding(weight, padding_idx); }

}  // namespace nn
}  // namespace retape
