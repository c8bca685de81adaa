#include "op_node.h"

#include "retape/autograd/grad_mode.h"
#include "retape/autograd/history.h"
#include "retape/autograd/thread_state.h"
#include "retape/ops/interceptor.h"

namespace retape {

using detail::OpNode;

detail::Ref<OpNode> OpNode::record(const OpInfo& info, const void* op, Inputs inputs,
                                   bool in_place) {
  void* block = allocate(sizeof(OpNode) + info.size);
  auto node = Ref<OpNode>::adopt(new (block) OpNode(info, ++thread_state.nodes_made));
  info.copy(op, node->attributes());
  node->has_attributes_ = true;
  for (const Tensor& input : inputs) {
    node->edges.emplace_back(input.defined() ? edge_of(input) : Edge());
  }
  if (info.save) {
    Saver saver(*node, inputs, in_place);
    info.save(op, saver);
  }
  return node;
}

void OpNode::set_results(std::span<const Tensor> results) {
  uint32_t to_save = results_to_save_;
  for (const Tensor& result : results) {
    if ((to_save & 1U) != 0) kept_.push_back({result_slot(outputs.size()), Saved(result)});
    to_save >>= 1U;
    outputs.emplace_back(result);
  }
}

TensorList OpNode::backward(std::span<Tensor> grads, std::span<const bool> wanted) {
  RETAPE_CHECK(info_.backward, AutogradError,
               "{}: this op has no derivative; detach its inputs to treat it as a constant",
               name());
  const Context context(*this, grads, wanted);
  Interceptor*& current = thread_state.interceptor;
  if (!current) [[likely]] {
    return info_.backward(attributes(), context);
  }
  Interceptor& interceptor = *current;
  const Override next_in_line(current, interceptor.outer());
  return interceptor.backward(info_, context, [&] { return backward(grads, wanted); });
}

void OpNode::release_saved() noexcept {
  for (Kept& kept : kept_) kept.saved.release();
}

void OpNode::destroy() noexcept {
  const size_t bytes = sizeof(OpNode) + info_.size;
  if (has_attributes_) info_.destroy(attributes());
  this->~OpNode();
  deallocate(this, bytes);
}

int64_t OpNode::find(int64_t slot) const {
  for (int64_t i = 0; i < kept_.size(); ++i) {
    if (kept_[i].slot == slot) return i;
  }
  return -1;
}

bool Saver::wants(int64_t index) const {
  return index >= 0 && index < input_count() && node_.edges[index].node;
}

void Saver::input(int64_t index) {
  RETAPE_CHECK(index >= 0 && index < input_count(), IndexError, "{}: there is no input {} to save",
               node_.name(), index);
  const Tensor& input = inputs_[index];
  if (!input.defined() || node_.find(index) >= 0) return;
  const bool about_to_change =
      in_place_ && input.impl().storage.get() == inputs_[0].impl().storage.get();
  if (about_to_change) {
    node_.kept_.push_back({index, detail::Saved(input.detach().clone())});
  } else {
    node_.kept_.push_back({index, detail::Saved(input)});
  }
}

void Saver::output(int64_t index) {
  RETAPE_CHECK(index >= 0 && index < 32, IndexError,
               "{}: only the first 32 results can be saved, not result {}", node_.name(), index);
  node_.results_to_save_ |= 1U << index;
}

Context::Context(OpNode& node, std::span<Tensor> grads, std::span<const bool> wanted)
    : node_(node), grads_(grads), wanted_(wanted), recording_(is_grad_enabled()) {
  if (recording_) with_history_.resize(node.kept_.size());
}

const Tensor& Context::grad(int64_t index) const {
  RETAPE_CHECK(index >= 0 && index < node_.outputs.size(), IndexError, "{}: there is no result {}",
               node_.name(), index);
  Tensor& grad = grads_[index];
  if (!grad.defined()) {
    const detail::TensorType& type = node_.outputs[index];
    grad = detail::make_empty(type.shape, type.dtype, type.device).zero_();
  }
  return grad;
}

const Tensor& Context::input(int64_t index) const { return saved(index); }

const Tensor& Context::output(int64_t index) const { return saved(OpNode::result_slot(index)); }

const Tensor& Context::saved(int64_t slot) const {
  const bool is_input = slot >= 0;
  const int64_t index = is_input ? slot : OpNode::result_slot(slot);
  const int64_t position = node_.find(slot);
  RETAPE_CHECK(position >= 0, AutogradError, "{}: its backward reads {} {}, which it did not save",
               node_.name(), is_input ? "input" : "result", index);
  const detail::Saved& saved = node_.kept_[position].saved;
  if (!recording_) return saved.data(node_.info_.name);

  Tensor& tensor = with_history_[position];
  if (!tensor.defined()) {
    detail::Edge edge;
    if (is_input) {
      edge = node_.edges[index];
    } else if (index < node_.outputs.size() - node_.info_.statistics &&
               is_inexact(node_.outputs[index].dtype)) {
      edge = {detail::Ref<autograd::Node>::share(&node_), static_cast<uint32_t>(index)};
    }
    tensor = saved.with_history(node_.name(), edge);
  }
  return tensor;
}

namespace {

const detail::TensorType& input_type(const OpNode& node, int64_t index) {
  RETAPE_CHECK(index >= 0 && index < node.edges.size() && node.edges[index].node, AutogradError,
               "{}: its backward asks about input {}, which needs no gradient", node.name(), index);
  const detail::Edge& edge = node.edges[index];
  return edge.node->outputs[edge.output];
}

}  // namespace

const Shape& Context::shape(int64_t index) const { return input_type(node_, index).shape; }

DType Context::dtype(int64_t index) const { return input_type(node_, index).dtype; }

Device Context::device(int64_t index) const { return input_type(node_, index).device; }

}  // namespace retape
