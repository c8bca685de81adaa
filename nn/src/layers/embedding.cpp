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
namespace {

/// Counted from the front.
std::optional<int64_t> padding_row(const char* layer, std::optional<int64_t> index, int64_t rows) {
  if (!index) return index;
  RETAPE_CHECK(*index >= -rows && *index < rows, IndexError,
               "{}: padding_idx {} is out of range for {} rows", layer, *index, rows);
  return *index < 0 ? *index + rows : *index;
}

}  // namespace

Embedding::Embedding(int64_t num_embeddings, int64_t embedding_dim,
                     const nn::EmbeddingOptions& options)
    : LayerWith(
          {options.padding_idx, options.max_norm, options.norm_type, options.scale_grad_by_freq}),
      weight(detail::make_parameter("Embedding", {num_embeddings, embedding_dim},
                                    {options.dtype, options.device})) {
  padding_idx = padding_row("Embedding", padding_idx, num_embeddings);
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

EmbeddingBag::EmbeddingBag(int64_t num_embeddings, int64_t embedding_dim,
                           const nn::EmbeddingBagOptions& options)
    : weight(detail::make_parameter("EmbeddingBag", {num_embeddings, embedding_dim},
                                    {options.dtype, options.device})),
      max_norm(options.max_norm),
      norm_type(options.norm_type),
      scale_grad_by_freq(options.scale_grad_by_freq),
      mode(options.mode),
      include_last_offset(options.include_last_offset),
      padding_idx(padding_row("EmbeddingBag", options.padding_idx, num_embeddings)) {
  reset_parameters();
}

void EmbeddingBag::members(Visitor& visitor) { visitor("weight", weight); }

std::string EmbeddingBag::extra_repr() const {
  using detail::shown_if;
  constexpr const char* modes[] = {"'sum'", "'mean'", "'max'"};
  return fmt::format("{}, {}", weight.size(0), weight.size(1)) +
         shown_if(max_norm.has_value(), "max_norm", detail::repr(max_norm)) +
         shown_if(norm_type != 2, "norm_type", detail::repr(norm_type)) +
         shown_if(scale_grad_by_freq, "scale_grad_by_freq", "True") +
         ", mode=" + modes[static_cast<int>(mode)] +
         shown_if(padding_idx.has_value(), "padding_idx", padding_idx.value_or(0));
}

Tensor EmbeddingBag::forward(const Tensor& input) const { return forward(input, {}); }

Tensor EmbeddingBag::forward(const Tensor& input, const Tensor& offsets,
                             const Tensor& per_sample_weights) const {
  return embedding_bag(input, weight, offsets,
                       {max_norm, norm_type, scale_grad_by_freq, mode, per_sample_weights,
                        include_last_offset, padding_idx});
}

Tensor EmbeddingBag::operator()(const Tensor& input, const Tensor& offsets,
                                const Tensor& per_sample_weights) const {
  detail::check_callable(*this);
  return forward(input, offsets, per_sample_weights);
}

void EmbeddingBag::reset_parameters() { detail::reset_embedding(weight, padding_idx); }

}  // namespace nn
}  // namespace retape
