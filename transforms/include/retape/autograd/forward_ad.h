#pragma once

#include "retape/core/api.h"
#include "retape/core/callback.h"
#include "retape/core/tensor.h"

// Forward mode: each op computes a directional derivative beside its result.
//
//     const rt::autograd::forward_ad::DualLevel level;
//     rt::Tensor y = f(rt::autograd::forward_ad::make_dual(x, direction));
//     rt::Tensor slope = rt::autograd::forward_ad::unpack_dual(y).tangent;

namespace retape::autograd::forward_ad {

/// Until the end of the scope, tensors on this thread can have tangents. Afterwards they are
/// ordinary tensors. Levels can be nested, and each has tangents of its own.
class RETAPE_API DualLevel {
 public:
  [[nodiscard("a guard needs a name, or it ends at once")]] DualLevel();
  DualLevel(const DualLevel&) = delete;
  DualLevel& operator=(const DualLevel&) = delete;
  ~DualLevel();

 private:
  detail::Ref<detail::Shared> level_;
};

/// A view of `primal` that has this tangent in the innermost level. The two must have one shape and
/// device, and be floating-point or complex. Throws AutogradError if no level is open.
RETAPE_API Tensor make_dual(const Tensor& primal, const Tensor& tangent);

/// The two parts of a dual tensor.
struct Unpacked {
  Tensor primal;   ///< a view without the tangent
  Tensor tangent;  ///< undefined if the tensor has none
};

/// Takes a tensor apart in the innermost level. Outside any level, it has no tangent.
RETAPE_API Unpacked unpack_dual(const Tensor& dual);

}  // namespace retape::autograd::forward_ad

namespace retape::detail {
/// Whether the tensor has a tangent in any open level.
RETAPE_API bool has_tangent(const Tensor& tensor);
}  // namespace retape::detail
