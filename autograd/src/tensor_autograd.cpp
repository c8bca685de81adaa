// Tensor's methods that read or change its history.

#include "accumulator.h"
#include "node_hooks.h"
#include "retainer.h"
#include "retape/autograd/history.h"
#include "retape/autograd/thread_state.h"
#include "retape/core/annex.h"

namespace retape {
namespace {

using detail::Accumulator;
using detail::NodeBase;
using detail::Ref;

Accumulator* own_accumulator(const Tensor& tensor) {
  const detail::History& history = tensor.impl().history;
  return history.owns_node ? static_cast<Accumulator*>(history.node.get()) : nullptr;
}

/// What holds the gradient of a leaf, or of a tensor that retains it.
Accumulator* grad_holder_of(const Tensor& tensor) {
  const detail::Retainer* retainer = detail::retainer_of(tensor.impl());
  return retainer ? &retainer->accumulator() : own_accumulator(tensor);
}

Accumulator& accumulator_for(const Tensor& leaf) {
  detail::History& history = leaf.impl().history;
  if (!history.owns_node) {
    auto* accumulator = new Accumulator(leaf);
    history.node = Ref<NodeBase>::adopt(accumulator);
    history.output = 0;
    history.owns_node = true;
    accumulator->set_frozen(!history.requires_grad);
  }
  return *own_accumulator(leaf);
}

bool same_type(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && a.dtype() == b.dtype() && a.device() == b.device();
}

}  // namespace

bool Tensor::requires_grad() const { return detail::requires_grad(impl()); }

const Tensor& Tensor::requires_grad_(bool requires_grad) const {
  if (requires_grad == this->requires_grad()) return *this;
  RETAPE_CHECK(is_leaf(), AutogradError,
               "requires_grad_: only a leaf can stop requiring grad; use detach() on this result");
  RETAPE_CHECK(is_inexact(dtype()), DTypeError,
               "requires_grad_: only floating-point and complex tensors have gradients, got {}",
               dtype());
  RETAPE_CHECK(!requires_grad || !is_inference() || detail::Storage::is_inference_mode(),
               AutogradError,
               "requires_grad_: the tensor was made in inference mode; clone it outside the mode");
  accumulator_for(*this).set_frozen(!requires_grad);
  detail::History& history = impl().history;
  history.requires_grad = requires_grad;
  history.root = {};
  history.untracked = false;
  ++history.epoch;
  return *this;
}

bool Tensor::is_leaf() const { return grad_fn() == nullptr; }

const autograd::Node* Tensor::grad_fn() const {
  const autograd::Node* node = detail::edge_of(*this).node.get();
  return node && !node->is_accumulator() ? node : nullptr;
}

Tensor Tensor::grad() const {
  if (detail::is_recording_kernels()) detail::record_grad_use(impl(), kernels::Access::read);
  Accumulator* accumulator = grad_holder_of(*this);
  return accumulator ? accumulator->grad() : Tensor();
}

void Tensor::set_grad(const Tensor& grad) const {
  if (detail::is_recording_kernels()) detail::record_grad_use(impl(), kernels::Access::write);
  if (!grad.defined()) {
    if (Accumulator* accumulator = grad_holder_of(*this)) accumulator->set_grad({});
    return;
  }
  RETAPE_CHECK(is_leaf() || retains_grad(), AutogradError,
               "set_grad: only a leaf keeps a gradient, or another tensor after retain_grad");
  RETAPE_CHECK(!is_same(grad), ValueError, "set_grad: a tensor cannot be its own gradient");
  RETAPE_CHECK(grad.shape() == shape(), ShapeError, "set_grad: expected shape {}, got {}", shape(),
               grad.shape());
  RETAPE_CHECK(grad.dtype() == dtype(), DTypeError, "set_grad: expected {}, got {}", dtype(),
               grad.dtype());
  RETAPE_CHECK(grad.device() == device(), DeviceError, "set_grad: expected a tensor on {}, got {}",
               device(), grad.device());
  (retains_grad() ? *grad_holder_of(*this) : accumulator_for(*this)).set_grad(grad);
}

void Tensor::retain_grad() const {
  RETAPE_CHECK(requires_grad(), AutogradError,
               "retain_grad: the tensor does not require grad, so it gets no gradient");
  if (is_leaf() || retains_grad()) return;
  detail::check_hook_can_run("retain_grad", *this);
  const detail::Edge edge = detail::edge_of(*this);
  edge.node->check_grad_is_whole("retain_grad", edge.output);
  auto retainer = detail::make_ref<detail::Retainer>(*this);
  retainer->follow(edge);
  impl().history.retainer = Ref<NodeBase>::adopt(retainer.leak());
}

void detail::replace_data(const Tensor& tensor, const Tensor& data) {
  RETAPE_CHECK(tensor.is_leaf() || same_type(tensor, data), AutogradError,
               "set_data: only a leaf can change its shape, dtype or device");
  RETAPE_CHECK(!tensor.requires_grad() || is_inexact(data.dtype()), DTypeError,
               "set_data: a tensor that requires grad cannot become {}", data.dtype());
  TensorImpl& self = tensor.impl();
  const bool keeps_accumulator = same_type(tensor, data) && tensor.stride() == data.stride();
  const Tensor old_grad = tensor.grad();

  const TensorImpl& source = data.impl();
  self.dtype = source.dtype;
  self.device = source.device;
  self.contiguous = source.contiguous;
  self.storage = source.storage;
  self.offset = source.offset;
  self.numel = source.numel;
  self.shape = source.shape;
  self.strides = source.strides;
  self.history.alias_id = source.history.alias_id;
  self.history.root = {};
  self.history.untracked = false;

  // Older tapes expect the old type, so they keep the old accumulator.
  if (self.history.owns_node && !keeps_accumulator) {
    const Ref<Shared> hooks = own_accumulator(tensor)->hooks;
    self.history.node->disown();
    self.history.owns_node = false;
    ++self.history.epoch;
    Accumulator& accumulator = accumulator_for(tensor);
    accumulator.hooks = hooks;
    if (old_grad.defined() && same_type(old_grad, data)) accumulator.set_grad(old_grad);
  }
}

const Tensor& Tensor::detach_() const {
  detail::History& history = impl().history;
  if (detail::thread_state.transforms.has_levels()) history.alias_id = detail::new_alias_id();
  if (history.owns_node) return requires_grad_(false);
  history = {
      .node = {}, .root = {}, .retainer = {}, .epoch = history.epoch, .alias_id = history.alias_id};
  return *this;
}

std::string detail::grad_fn_label(const Tensor& tensor) {
  const autograd::Node* node = tensor.grad_fn();
  if (!node) return "";
  std::string label;
  bool starts_word = true;
  for (const char letter : node->name()) {
    // Not toupper, which follows the program's locale.
    const bool is_raised = starts_word && letter >= 'a' && letter <= 'z';
    if (letter != '_') label += is_raised ? static_cast<char>(letter - 'a' + 'A') : letter;
    starts_word = letter == '_';
  }
  return label + "Backward0";
}

}  // namespace retape
