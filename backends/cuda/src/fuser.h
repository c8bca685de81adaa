#pragma once

#include "retape/kernels/fusion.h"

namespace retape::cuda_backend {

/// What a card offers compiled functions.
class CardFuser final : public kernels::Fuser {
 public:
  detail::Ref<kernels::Fused> chain(const kernels::Chain& chain) override;
  void copy_blocks(Device device, std::span<const kernels::BlockCopy> copies) override;
};

}  // namespace retape::cuda_backend
