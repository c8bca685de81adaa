#pragma once

#include <cstdint>
#include <map>

#include "retape/core/annex.h"
#include "retape/core/callback.h"
#include "retape/core/small_vector.h"

namespace retape::transforms {

/// The tangent of a tensor and of all its views.
struct Tangent final : detail::RefCounted, detail::Pooled {
  Tangent(Tensor given, const Strides& layout, int64_t start)  // NOLINT(modernize-pass-by-value)
      : values(std::move(given)), strides(layout), offset(start) {}
  void destroy() noexcept { delete this; }

  Tensor values;  ///< in the tensor's shape and dtype, at any strides
  /// Where the tensor lies in its storage.
  Strides strides;
  int64_t offset;
};

/// What the levels keep with a storage. Levels are named by their serials.
struct Notes final : detail::Annex, detail::Pooled {
  struct Dual {
    uint64_t level;
    uint32_t alias_id;
    detail::Ref<Tangent> tangent;
  };

  /// Null if the storage has none.
  static Notes* of(const Tensor& x) { return static_cast<Notes*>(x.impl().storage->annex()); }
  static Notes& make_for(const Tensor& x) {
    if (!of(x)) x.impl().storage->attach(new Notes);
    return *of(x);
  }

  uint64_t made_in = 0;                ///< the innermost vmap that saw the storage being made
  uint64_t batched_by = 0;             ///< the vmap that `samples` belongs to
  uint32_t alias_id = 0;               ///< of the tensors whose history `samples` has
  uint32_t first_late_id = 0;          ///< if a write has made it batched, the next alias_id then
  std::map<uint32_t, Tensor> aliases;  ///< the same samples, with the histories of other aliases
  detail::SmallVector<Dual, 1> duals;
};

}  // namespace retape::transforms
