#pragma once

#include <cstdint>
#include <string_view>

#include "retape/autograd/node.h"

// How tensors get and change their place on the tape.

namespace retape::detail {

/// The root whose history a view follows, or null. set_data can move a root away from its views.
inline TensorImpl* tracked_root(const TensorImpl& tensor) {
  TensorImpl* root = tensor.history.root.get();
  if (!root || tensor.history.untracked) return nullptr;
  if (root->storage.get() != tensor.storage.get()) return nullptr;
  // as_strided_ turns a root into a view.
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

/// Gives `tensor` the layout of a view just made of it, and that view's place on the tape. If the
/// view may show other cells, a hidden root keeps the old ones on the tape for older views.
void become_view(const Tensor& tensor, const Tensor& view, bool same_cells);

/// Throws unless the tape can follow a write to `target`.
void check_recordable_write(std::string_view op, const Tensor& target);

/// After a recorded write: `target`, an input of the node at `edge`, is now its result, and its
/// root is rerouted.
void rebase(const Tensor& target, Edge edge, int64_t input = 0);

/// What set_data does.
void replace_data(const Tensor& tensor, const Tensor& data);

/// Adds to the gradient that a leaf's node holds, and returns the sum. A frozen leaf gives none.
Tensor accumulate_into(autograd::Node& accumulator, const Tensor& grad);

/// The same as an op, for interceptors to see; false for a frozen leaf. Like Tensor's methods, it
/// is defined in the layer of the ops.
bool accumulate_as_op(autograd::Node& accumulator, const Tensor& grad);

}  // namespace retape::detail
