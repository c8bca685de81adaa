#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "retape/core/api.h"
#include "retape/core/callback.h"
#include "retape/core/device.h"

// What a backend may offer compiled functions: work that is prepared once and run many times.
// Whatever it prepares must give the very bits that the separate kernels give.

namespace retape::kernels {

struct Chain;
struct PooledConvolution;
struct Product;
struct ScalarCode;

/// Prepared work. It does not change when it runs, so several threads may run it at once.
class RETAPE_API Fused : public detail::Shared {
 public:
  /// Takes the address of each operand's first element, in the order in which they were described.
  virtual void run(std::byte* const* operands) const = 0;
};

/// Prepared work that takes a block of memory as one more operand, unless `bytes` is zero.
struct FusedWithBlock {
  detail::Ref<Fused> work = {};
  int64_t bytes = 0;
};

/// A copy of bytes within one device.
struct BlockCopy {
  std::byte* to;
  const std::byte* from;
  int64_t bytes;
};

/// Each function may decline by returning null, and the separate kernels then run.
class RETAPE_API Fuser {
 public:
  /// Pointwise functions over one shape, in one pass over memory.
  virtual detail::Ref<Fused> chain(const Chain& /*chain*/) { return {}; }

  /// A matrix product, and the pointwise functions that follow it. The block is its scratch.
  virtual FusedWithBlock product(const Product& /*product*/) { return {}; }

  /// Copies a product's `b`, its one operand, into the block as the product wants it. The block
  /// serves any product of that `b` for which this succeeds, and `product` must then accept it.
  virtual FusedWithBlock packing(const Product& /*product*/) { return {}; }

  /// A convolution and a max pooling, without the tensor between them.
  virtual detail::Ref<Fused> pooled_convolution(const PooledConvolution& /*work*/) { return {}; }

  /// Pointwise functions of single elements.
  virtual detail::Ref<Fused> scalars(const ScalarCode& /*code*/) { return {}; }

  /// Queues copies whose targets overlap nothing, with as few launches as it can. Only a card whose
  /// programs replay as graphs is asked to.
  virtual void copy_blocks(Device /*device*/, std::span<const BlockCopy> /*copies*/) {}

 protected:
  ~Fuser() = default;
};

}  // namespace retape::kernels
