#pragma once

#include <cstddef>

#include "retape/core/api.h"
#include "retape/core/callback.h"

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

/// Each function may decline by returning null, and the separate kernels then run.
class RETAPE_API Fuser {
 public:
  /// Pointwise functions over one shape, in one pass over memory.
  virtual detail::Ref<Fused> chain(const Chain& /*chain*/) { return {}; }

  /// A matrix product, and the pointwise functions that follow it.
  virtual detail::Ref<Fused> product(const Product& /*product*/) { return {}; }

  /// Pointwise functions of single elements.
  virtual detail::Ref<Fused> scalars(const ScalarCode& /*code*/) { return {}; }

 protected:
  ~Fuser() = default;
};

}  // namespace retape::kernels
