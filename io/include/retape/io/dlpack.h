#pragma once

#include "retape/core/api.h"
#include "retape/core/tensor.h"

// Tensors shared with other libraries through DLPack. The structs are those of <dlpack/dlpack.h>,
// which only a program that looks inside them needs to include.

struct DLManagedTensorVersioned;  // since DLPack 1.0
struct DLManagedTensor;           // before it

namespace retape {

struct DLPackOptions {
  bool copy = false;  ///< exports a copy of the elements rather than the tensor's own
};

/// Describes the tensor's elements, without its history, and keeps them alive until the struct's
/// deleter is called. After the other side writes to them, call bump_version.
[[nodiscard]] RETAPE_API DLManagedTensorVersioned* to_dlpack(const Tensor& tensor,
                                                             const DLPackOptions& options = {});

/// The older struct cannot say that its elements are read-only, so such a tensor throws ValueError.
[[nodiscard]] RETAPE_API DLManagedTensor* to_legacy_dlpack(const Tensor& tensor,
                                                           const DLPackOptions& options = {});

/// A tensor on the described elements. It always takes the struct over: the deleter is called when
/// the last tensor on them goes, or at once if this throws. Negative strides, misaligned data and
/// dtypes or devices that retape lacks are refused.
RETAPE_API Tensor from_dlpack(DLManagedTensorVersioned* managed);
RETAPE_API Tensor from_dlpack(DLManagedTensor* managed);

/// Calls the deleter of a struct that nothing took over. Does nothing for null.
RETAPE_API void release_dlpack(DLManagedTensorVersioned* managed) noexcept;
RETAPE_API void release_dlpack(DLManagedTensor* managed) noexcept;

}  // namespace retape
