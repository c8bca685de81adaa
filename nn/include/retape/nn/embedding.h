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

}  // namespace retape::nn
