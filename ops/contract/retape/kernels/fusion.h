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
struct Product;
struct ScalarCode;

/// Prepared work. It does not change when it runs, so several threads may run it at once.
class RETAPE_API Fused : public detail::Shared {
 public:
  /// Takes the address of each operand's first element, in the order in which they were described.
  virtual void run(std::byte* const* operands) const = 0;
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

  /// A matrix product, and the pointwise functions that follow it.
  virtual detail::Ref<Fused> product(const Product& /*product*/) { return {}; }

  /// Pointwise functions of single elements.
  virtual detail::Ref<Fused> scalars(const ScalarCode& /*code*/) { return {}; }

  /// Queues copies whose targets overlap nothing, with as few launches as it can. Only a card whose
  /// programs replay as graphs is asked to.
  virtual void copy_blocks(Device /*device*/, std::span<const BlockCopy> /*copies*/) {}

 protected:
  ~Fuser() = default;
};

}  // namespace retape::kernels
