#pragma once

#include <cstdint>

#include "retape/core/api.h"
#include "retape/core/device.h"
#include "retape/core/dtype.h"
#include "retape/core/memory.h"
#include "retape/core/ref.h"
#include "retape/core/shape.h"
#include "retape/core/storage.h"

namespace retape::detail {

class IndexList;
struct TensorImpl;

/// All that core knows of a node on the tape.
class RETAPE_API NodeBase : public RefCounted {
 public:
  virtual void destroy() noexcept = 0;

  /// Tells a leaf's node that the leaf is gone, so nobody can read its gradient any more.
  virtual void disown() noexcept {}

 protected:
  NodeBase() = default;
  ~NodeBase() = default;
};

/// A tensor's place on the tape. Core only keeps it; autograd gives it its meaning.
struct History {
  Ref<NodeBase> node;      ///< the grad_fn, or a leaf's accumulator
  Ref<TensorImpl> root;    ///< of a view: the tensor at the start of the chain of views
  Ref<NodeBase> retainer;  ///< after retain_grad: what keeps the gradient
  uint32_t output = 0;     ///< which of the node's results this is
  /// On a root, how often its node has changed. On a view, the root's count when the view last
  /// updated its node.
  uint32_t epoch = 0;
  /// Tells apart aliases of one storage that have different derivatives, such as a tensor and its
  /// detach(). It is 0 unless the alias was made under a transform, and views inherit it.
  uint32_t alias_id = 0;
  bool requires_grad = false;
  bool owns_node = false;  ///< this is the very leaf that `node` accumulates for
  bool untracked = false;  ///< a view made under NoGrad, or inside a custom op
};

/// Whether a tensor came from an indexing expression, and how. That decides what assigning to it
/// does.
enum class Indexed : uint8_t { no, view, copy, part_of_copy };

struct RETAPE_API TensorImpl : RefCounted, Pooled {
  TensorImpl() noexcept {}  // NOLINT: "= default" would zero the shapes' inline bytes
  /// Shows `elements` from their start, with the shape, strides and device of `model`.
  TensorImpl(const TensorImpl& model, DType type, Ref<Storage> elements)
      : dtype(type),
        device(model.device),
        contiguous(model.contiguous),
        storage(std::move(elements)),
        numel(model.numel),
        shape(model.shape),
        strides(model.strides) {}
  void destroy() noexcept;

  std::byte* data() const { return storage->data() + offset * element_size(dtype); }

  DType dtype = float32;
  Device device;
  // These three share a byte, which keeps the whole struct within three cache lines.
  bool contiguous : 1 = true;
  bool is_number : 1 = false;  ///< stands for a plain number, which counts least in promotion
  Indexed indexed : 2 = Indexed::no;
  Ref<Storage> storage;
  int64_t offset = 0;
  int64_t numel = 1;
  Shape shape;
  Strides strides;
  History history;
  /// Set on a copy that indexing made, until the end of that statement.
  const IndexList* picked_by = nullptr;
};

}  // namespace retape::detail
