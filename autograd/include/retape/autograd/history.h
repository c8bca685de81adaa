#pragma once

#include <cstdint>
#include <string_view>

#include "retape/autograd/node.h"

// How tensors get and change their place on the tape.

namespace retape::detail {

/// Returns the root tensor whose history this view follows, or null if there is none. A view stops
/// following its root once set_data has given the root another storage.
inline TensorImpl* tracked_root(const TensorImpl& tensor) {
  TensorImpl* root = tensor.history.root.get();
  if (!root || tensor.history.untracked) return nullptr;
  if (root->storage.get() != tensor.storage.get()) return nullptr;
  // The root may itself have become a view since, through as_strided_.
  TensorImpl* further = root->history.root ? tracked_root(*root) : nullptr;
  return further ? further : root;
}

inline bool requires_grad(const TensorImpl& tensor) {
  if (tensor.history.requires_grad) return true;
  const TensorImpl* root = tracked_root(tensor);
  return root && root->history.requires_grad;
}

/// Where a tensor's gradient goes. A view whose root has been written gets a new node first.
Edge edge_of(const Tensor& tensor);

/// Makes `tensor` the result that `edge` points at.
void set_edge(TensorImpl& tensor, Edge edge);

/// Notes that `view` shows the elements of `base`.
void mark_view(const Tensor& view, const Tensor& base, bool grad_enabled);

/// Implements the in-place view ops: `tensor` takes over the layout and the grad_fn of `view`,
/// which was just made from it. If the view may cover other elements (`same_cells` is false), a
/// hidden copy of the old tensor becomes the root, so that older views keep their history.
void become_view(const Tensor& tensor, const Tensor& view, bool same_cells);

/// Throws unless the tape can follow a write to `target`.
void check_recordable_write(std::string_view op, const Tensor& target);

/// Updates the history after a recorded in-place op. `target`, which was input number `input` of
/// the node at `edge`, becomes that node's result. If `target` is a view, its root gets a new node
/// that merges the written values into the old ones.
void rebase(const Tensor& target, Edge edge, int64_t input = 0);

/// Implements Tensor::set_data.
void replace_data(const Tensor& tensor, const Tensor& data);

/// Adds to the gradient that a leaf's node holds, and returns the sum. A frozen leaf gives none.
Tensor accumulate_into(autograd::Node& accumulator, const Tensor& grad);

/// Does the same through the dispatcher, so that interceptors see it. Returns false for a frozen
/// leaf. It is defined in ops/, because autograd cannot include that layer.
bool accumulate_as_op(autograd::Node& accumulator, const Tensor& grad);

/// Does `sum.add_(grad)` under NoGrad, but faster, for a `sum` whose elements nothing else can see.
/// It too is defined in ops/.
void add_to_unshared(const Tensor& sum, const Tensor& grad);

}  // namespace retape::detail
