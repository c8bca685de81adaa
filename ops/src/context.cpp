#include "retape/ops/context.h"

#include "hidden_interceptors.h"
#include "op_node.h"
#include "retape/ops/creation.h"

namespace retape {
namespace {

using detail::OpNode;

const detail::TensorType& input_type(const OpNode& node, int64_t index) {
  RETAPE_CHECK(index >= 0 && index < node.edges.size() && node.edges[index].node, AutogradError,
               "{}: its backward asks about input {}, which needs no gradient", node.name(), index);
  const detail::Edge& edge = node.edges[index];
  return edge.node->outputs[edge.output];
}

}  // namespace

bool Saver::wants(int64_t index) const {
  return index >= 0 && index < input_count() && node_.edges[index].node;
}

void Saver::input(int64_t index) {
  RETAPE_CHECK(index >= 0 && index < input_count(), IndexError, "{}: there is no input {} to save",
               node_.name(), index);
  const Tensor& input = inputs_[index];
  if (node_.find(index) >= 0) return;
  if (!input.defined()) {
    node_.keep_absent(index);
    return;
  }
  const bool about_to_change =
      in_place_ && input.impl().storage.get() == inputs_[0].impl().storage.get();
  if (about_to_change) {
    // Only the backward reads the copy, so the clone is shown only to interceptors that see inside
    // a backward. The link to the tape below does not reach the samples or the tangent of the copy,
    // so under a transform the clone is recorded.
    detail::ThreadState& thread = detail::thread_state;
    const detail::Override recording(thread.grad_enabled, thread.transforms.has_levels());
    const detail::InsideBackward shown(intercepted_by_);
    node_.keep(index, OpNode::Kind::linked, input.clone());
  } else {
    node_.keep(index, OpNode::Kind::linked, input);
  }
}

void Saver::output(int64_t index) {
  RETAPE_CHECK(index >= 0 && index < 32, IndexError,
               "{}: only the first 32 results can be saved, not result {}", node_.name(), index);
  node_.keeps().results_to_save |= 1U << index;
}

Context::Context(OpNode& node, std::span<Tensor> grads, std::span<const bool> wanted,
                 FunctionRef<Tensor()> pending, bool creates_graph, bool is_observed)
    : node_(node),
      grads_(grads),
      wanted_(wanted),
      pending_(pending),
      creates_graph_(creates_graph),
      recording_(creates_graph_ || is_observed) {}

const Tensor& Context::zeros_for(int64_t index) const {
  const detail::TensorType& type = node_.outputs[index];
  return grads_[index] = zeros(type.shape(), {type.dtype(), type.device()});
}

const Tensor& Context::writable_grad(int64_t index) const {
  grad(index);
  detail::make_writable(grads_[index]);
  return grads_[index];
}

const Tensor& Context::input(int64_t index) const {
  RETAPE_CHECK(index >= 0, IndexError, "{}: there is no input {}", name(), index);
  return in_slot(index);
}

const Tensor& Context::output(int64_t index) const {
  RETAPE_CHECK(index >= 0, IndexError, "{}: there is no result {}", name(), index);
  return in_slot(OpNode::result_slot(index));
}

const Tensor& Context::in_slot(int64_t slot) const {
  const int64_t position = node_.find(slot);
  RETAPE_CHECK(position >= 0, AutogradError, "{}: its backward reads {} {}, which it did not save",
               name(), slot >= 0 ? "input" : "result", slot >= 0 ? slot : -1 - slot);
  return kept(position);
}

const Tensor& Context::saved(int64_t position) const {
  RETAPE_CHECK(position >= 0 && position < saved_count(), AutogradError,
               "{}: its backward reads saved tensor {}, but it saved {}", name(), position,
               saved_count());
  return kept(position);
}

int64_t Context::saved_count() const { return std::ssize(node_.kept()); }

const Tensor& Context::kept(int64_t position) const {
  const auto& [slot, kind, saved] = node_.keeps().tensors[position];
  // Saved tensors get their history back under create_graph. So do those of an op with a
  // ForwardContext, whose backward may ask what requires grad, or turn recording on for itself.
  const bool links = creates_graph_ || node_.info_.forward_in_context != nullptr;
  while (unpacked_.size() < node_.keeps().tensors.size()) unpacked_.emplace_back();
  Tensor& tensor = unpacked_[position];
  if (kind == OpNode::Kind::absent) return tensor;
  if (tensor.defined()) {
    if (!links && !saved.is_packed()) saved.check(name());
    return tensor;
  }
  if (kind == OpNode::Kind::as_given && !saved.is_packed()) {
    saved.check(name());
    return tensor = node_.keeps().extras->handles[position];
  }

  detail::Edge edge;
  if (links && kind == OpNode::Kind::linked) {
    edge = slot >= 0 ? node_.edges[slot]
                     : detail::Edge{detail::Ref<autograd::Node>::share(&node_),
                                    static_cast<uint32_t>(-1 - slot)};
  }
  tensor = saved.unpack(name(), edge);
  return tensor;
}

const detail::Shared& Context::boxed(int64_t position) const {
  const OpNode::Extras* extras =
      node_.info_.forward_in_context ? node_.keeps().extras.get() : nullptr;
  const int64_t count = extras ? std::ssize(extras->values) : 0;
  RETAPE_CHECK(position >= 0 && position < count, AutogradError,
               "{}: its backward reads saved value {}, but it saved {}", name(), position, count);
  return *extras->values[position];
}

const char* Context::name() const { return node_.info_.name; }

const Shape& Context::shape(int64_t index) const {
  const detail::TensorType& type = input_type(node_, index);
  if (shapes_.empty()) shapes_.resize(input_count());
  if (shapes_[index].empty()) shapes_[index] = type.shape();
  return shapes_[index];
}

DType Context::dtype(int64_t index) const { return input_type(node_, index).dtype(); }

Device Context::device(int64_t index) const { return input_type(node_, index).device(); }

const autograd::Node& Context::node() const { return node_; }

}  // namespace retape
