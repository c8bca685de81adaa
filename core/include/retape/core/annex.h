#pragma once

#include <cstdint>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

// What the lower layers know of vmap and forward mode. docs/architecture.md explains the scheme.

namespace retape::detail {

/// What the transforms keep with a storage.
class Annex {
 public:
  Annex() = default;
  Annex(const Annex&) = delete;
  Annex& operator=(const Annex&) = delete;
  virtual ~Annex() = default;

  /// Of a batched storage: the samples along dim 0. Each is laid out as the storage's views expect.
  Tensor samples;
  /// And how many calls such as func::grad were open around its vmap.
  int grads_around = 0;
};

/// Whether the tensor has other values for each sample of a vmap.
inline bool is_batched(const Tensor& tensor) {
  return tensor.defined() && tensor.impl().storage->is_batched();
}

/// The values in all samples, with a leading dim for each vmap that batches the tensor, and
/// without history. A tensor that is not batched is returned itself.
RETAPE_API Tensor in_all_samples(const Tensor& tensor);

/// A value for History::alias_id that no recent tensor has.
uint32_t new_alias_id();

}  // namespace retape::detail
