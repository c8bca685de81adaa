#pragma once

#include <optional>

#include "fusion/chain_code.h"
#include "retape/kernels/chain.h"

namespace retape::cpu_backend {

/// A chain as calls of the usual loops, on one cache-sized tile after another.
class TiledChain {
 public:
  /// Empty if the chain would be slower than its separate kernels.
  static std::optional<TiledChain> prepare(const kernels::Chain& chain);

  /// Computes the elements from `begin` to `end` of the walk, on the calling thread. Row r of the
  /// walk starts at r * sizes[0]. It takes 32 KB of stack.
  void run(std::byte* const* operands, int64_t begin, int64_t end) const;

  /// Computes all elements, on as many threads as are worthwhile.
  void run(std::byte* const* operands) const;

 private:
  explicit TiledChain(ChainCode code) : code_(std::move(code)) {}

  ChainCode code_;
};

}  // namespace retape::cpu_backend
