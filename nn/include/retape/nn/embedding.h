#pragma once

#include <cstdint>
#include <optional>

#include "retape/nn/detail/layer.h"
#include "retape/ops/network.h"

namespace retape::nn {

struct EmbeddingOptions {
  std::optional<int64_t> padding_idx = {};  ///< a row that starts as zeros and gets no gradient
  std::optional<double> max_norm = {};      ///< longer rows that are read are rescaled in place
  double norm_type = retape::EmbeddingOptions().norm_type;
  bool scale_grad_by_freq = false;
  std::optional<Device> device = {};
  std::optional<DType> dtype = {};
};

/// A table of rows, looked up by number.
class RETAPE_API Embedding : public detail::LayerWith<retape::EmbeddingOptions>,
                             public detail::WithClone<Embedding> {
 public:
  Embedding(int64_t num_embeddings, int64_t embedding_dim,
            const nn::EmbeddingOptions& options = {});

  void members(Visitor& visitor) override;
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;
  void reset_parameters();

  Tensor weight;  ///< (num_embeddings, embedding_dim)
};

struct EmbeddingBagOptions {
  std::optional<double> max_norm = {};  ///< longer rows that are read are rescaled in place
  double norm_type = retape::EmbeddingBagOptions().norm_type;
  bool scale_grad_by_freq = false;
  EmbeddingBagMode mode = retape::EmbeddingBagOptions().mode;
  bool include_last_offset = false;         ///< `offsets` also says where the last bag ends
  std::optional<int64_t> padding_idx = {};  ///< a row that starts as zeros and is left out of bags
  std::optional<Device> device = {};
  std::optional<DType> dtype = {};
};

/// A table of rows, which reduces each bag of numbers to one row. `embedding_bag` describes bags.
class RETAPE_API EmbeddingBag : public detail::Layer, public detail::WithClone<EmbeddingBag> {
 public:
  EmbeddingBag(int64_t num_embeddings, int64_t embedding_dim,
               const nn::EmbeddingBagOptions& options = {});

  void members(Visitor& visitor) override;
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;
  Tensor forward(const Tensor& input, const Tensor& offsets,
                 const Tensor& per_sample_weights = {}) const;
  using Layer::forward;
  using Layer::operator();
  Tensor operator()(const Tensor& input, const Tensor& offsets,
                    const Tensor& per_sample_weights = {}) const;
  void reset_parameters();

  Tensor weight;  ///< (num_embeddings, embedding_dim)
  std::optional<double> max_norm;
  double norm_type;
  bool scale_grad_by_freq;
  EmbeddingBagMode mode;
  bool include_last_offset;
  std::optional<int64_t> padding_idx;
};

}  // namespace retape::nn
