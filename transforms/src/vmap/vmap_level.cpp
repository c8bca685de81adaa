#include "vmap/vmap_level.h"

#include <algorithm>

#include "aliases.h"
#include "layouts.h"
#include "retape/autograd/forward_ad.h"
#include "retape/autograd/history.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "retape/tensor.h"
#include "vmap/batching.h"
#include "vmap/crossing.h"

namespace retape::transforms {
namespace {

/// The node of a Leave. Its result is an ordinary tensor, whose one history must serve gradients
/// inside the vmap and outside. So it leads to the batched tensor until the vmap ends and cuts that
/// edge, and to the samples from then on.
class ExitNode final : public autograd::Node, public detail::Pooled {
 public:
  explicit ExitNode(uint64_t level) : Node(++thread_state.nodes_made), level_(level) {}

  std::string_view name() const override { return Leave::name; }
  TensorList backward(std::span<Tensor> grads, std::span<const bool> /*wanted*/,
                      detail::PendingGrad /*pending*/) override {
    if (edges[0].node) return {call(Enter{{level_}}, grads[0]), Tensor()};
    return {Tensor(), grads[0]};
  }
  void destroy() noexcept override { delete this; }

 private:
  uint64_t level_;
};

Tensor expanded(const Tensor& x, int64_t size) {
  Shape shape = x.shape();
  shape.insert(0, size);
  return x.expand(shape);
}

/// A tensor with the layout of `x` that is not batched, and whose elements are not set.
Tensor blank_like(const Tensor& x) {
  if (x.is_contiguous()) return x.new_empty(x.shape());
  const Tensor cells = x.new_empty(detail::extent(x.shape(), x.stride()));
  return detail::restrided(cells, x.shape(), x.stride(), 0);
}

bool shares_storage(const Tensor& x, Inputs others) {
  for (const Tensor& other : others) {  // NOLINT(readability-use-anyofallof): no std range
    if (other.defined() && other.impl().storage.get() == x.impl().storage.get()) return true;
  }
  return false;
}

}  // namespace

VmapLevel::~VmapLevel() {
  for (const Ref<autograd::Node>& exit : exits_) exit->edges[0] = {};
  for (const Ref<detail::Storage>& storage : cyclic_) {
    auto& notes = static_cast<Notes&>(*storage->annex());
    notes.samples = Tensor();
    notes.aliases.clear();
  }
}

// An alias that no transform has shared the samples with comes from detach.
const Tensor& VmapLevel::root_of(const Tensor& x) {
  Notes& notes = *Notes::of(x);
  const uint32_t id = x.impl().history.alias_id;
  if (id == notes.alias_id) return notes.samples;
  Tensor& root = notes.aliases[id];
  if (root.defined()) return root;
  // The write that batched the storage could not reach this tensor, to give the samples its
  // history.
  const bool is_early =
      notes.first_late_id != 0 && (id == 0 || static_cast<int32_t>(id - notes.first_late_id) < 0);
  RETAPE_CHECK(!is_early || !(x.requires_grad() || detail::has_tangent(x)), AutogradError,
               "vmap: this tensor would lose its derivatives, since it got batched values through "
               "detach() or data; write x + (values - x).detach() instead");
  return root = notes.samples.detach();
}

void VmapLevel::share(const Tensor& original, const Tensor& alias, bool keeps_history) {
  if (!batches(original)) return;
  const Tensor& root = root_of(original);
  Notes::of(alias)->aliases[alias.impl().history.alias_id] = keeps_history ? root : off_tape(root);
}

Tensor VmapLevel::samples_of(const Tensor& x) const {
  const Tensor& root = root_of(x);
  bool is_root = x.dim() + 1 == root.dim() && x.dtype() == root.dtype() && x.impl().offset == 0;
  for (int64_t d = 0; is_root && d < x.dim(); ++d) {
    const int64_t size = x.shape()[d];
    is_root = size == root.shape()[d + 1] && (size == 1 || x.stride()[d] == root.stride()[d + 1]);
  }
  if (is_root && !is_off_tape_view(x)) return root;
  return view_like(root, x, x.impl().offset * x.element_size(), true);
}

// Each sample must be free of gaps, so that it can be viewed in all the ways that an op's result
// can.
Tensor VmapLevel::batched(Tensor samples) const {
  const Shape shape = samples.shape().sublist(1, samples.dim());
  const int64_t count = samples.numel() / size_;
  if (!samples.is_contiguous() &&
      (detail::may_overlap_itself(samples.shape(), samples.stride()) ||
       detail::extent(shape, samples.stride().sublist(1, samples.dim())) != count)) {
    samples = samples.clone(MemoryFormat::contiguous);
  }
  auto* notes = new Notes;
  notes->made_in = notes->batched_by = serial();
  notes->samples = samples;
  notes->grads_around = grads_around_;
  return detail::make_over(
      detail::Storage::make_batched(count * samples.element_size(), samples.device(), notes),
      samples.dtype(), shape, samples.stride().sublist(1, samples.dim()), 0);
}

bool VmapLevel::was_made_inside(const Tensor& x) const {
  return Notes::of(x) && Notes::of(x)->made_in >= serial();
}

// The storage itself becomes batched, so that all its views follow.
void VmapLevel::make_batched(const char* op, const Tensor& target) {
  if (batches(target)) return;
  RETAPE_CHECK(
      was_made_inside(target), ValueError,
      "vmap: {}_ would write other values for each sample into a tensor from outside the "
      "function, which all samples share; pass that tensor as a batched argument, or clone "
      "it inside. If it is a running statistic of a norm, put the module in eval mode",
      op);
  const GradMode keeps_history(true);
  const Tensor whole = whole_of(target);
  Strides strides = whole.stride();
  strides.insert(0, whole.numel());
  const Tensor samples = copy_with_strides(expanded(whole, size_), strides);
  if (samples.requires_grad()) cyclic_.push_back(target.impl().storage);

  Notes& notes = *Notes::of(target);
  notes.aliases = {{target.impl().history.alias_id, samples}};
  notes.samples = samples;
  notes.alias_id = whole.impl().history.alias_id;
  notes.batched_by = serial();
  notes.grads_around = grads_around_;
  notes.first_late_id = detail::new_alias_id();
  target.impl().storage->become_batched();
}

void VmapLevel::check_may_draw(const char* op) const {
  RETAPE_CHECK(randomness_ != func::Randomness::error, ValueError,
               "vmap: {} draws random numbers; set the option randomness to `different` or `same`, "
               "or put a module with dropout in eval mode",
               op);
}

// For a call without batched inputs. Its results are noted, since a write may make them batched.
TensorList VmapLevel::run_once(const OpCall& call, Inputs inputs) const {
  if (call.in_place || call.op.returns_views) return call.run(inputs);
  const bool may_draw =
      !is_in_custom_op && randomness_ != func::Randomness::same && is_custom(call.op);
  const GeneratorState before = may_draw ? generator_state() : GeneratorState();
  TensorList results = call.run(inputs);
  if (may_draw && generator_state() != before) {
    check_may_draw(call.op.name);
    detail::fail<ValueError>(
        "vmap: the custom op {} draws random numbers, which can differ between samples only if one "
        "of its inputs is batched",
        call.op.name);
  }
  for (const Tensor& result : results) {
    const detail::Storage& storage = *result.impl().storage;
    const bool is_new =
        storage.use_count() == 1 || (!is_custom(call.op) && !shares_storage(result, inputs));
    if (is_new && !storage.is_borrowed()) Notes::make_for(result).made_in = serial();
  }
  return results;
}

TensorList VmapLevel::run_on_shapes(const OpCall& call) const {
  TensorList inputs;
  for (const Tensor& x : call.inputs) inputs.push_back(batches(x) ? blank_like(x) : x);
  return run_once(call, InputList().add_all(inputs));
}

TensorList VmapLevel::run_on_samples(const OpCall& call) {
  if (call.in_place) make_batched(call.op.name, call.inputs[0]);
  // A hook on saved tensors gets the samples, and not the batched tensors, which it could not read.
  const autograd::SavedTensorHooks* hooks = thread_state.saved_tensor_hooks;
  const Override<const autograd::SavedTensorHooks*> no_hooks(thread_state.saved_tensor_hooks,
                                                             nullptr);
  return detail::dispatch_through(call, [&] {
    const Override with_hooks(thread_state.saved_tensor_hooks, hooks);
    TensorList inputs;
    bool lacks_samples = call.op.random;
    for (const Tensor& x : call.inputs) {
      inputs.push_back(batches(x) ? samples_of(x) : x);
      lacks_samples = lacks_samples && !batches(x);
    }
    if (call.in_place) check_is_view(call.op.name, inputs[0], root_of(call.inputs[0]));
    // A random op takes the shape of its result from its inputs.
    const auto tensor = std::ranges::find_if(inputs, [](auto& x) { return !x.impl().is_number; });
    if (lacks_samples && tensor != inputs.end()) *tensor = expanded(*tensor, size_);

    TensorList results = run_batched(*this, call, {size_, call.inputs, inputs, call.in_place});
    for (int64_t k = 0; k < results.size() && !call.in_place; ++k) {
      const bool is_shared = k >= results.size() - call.op.statistics && results[k].stride(0) == 0;
      results[k] = is_shared ? results[k].select(0, 0) : batched(std::move(results[k]));
    }
    return results;
  });
}

TensorList VmapLevel::draw(const OpCall& call, bool has_batched_input) {
  check_may_draw(call.op.name);
  if (randomness_ == func::Randomness::different) return run_on_samples(call);
  if (!has_batched_input) return run_once(call, call.inputs);
  bool reads_samples = !call.in_place && !call.op.gives_constants;
  for (const Tensor& x : call.inputs.after(1)) reads_samples = reads_samples || batches(x);
  if (reads_samples) return run_on_samples(call);
  TensorList drawn = run_on_shapes(call);
  if (!call.in_place) return drawn;
  const SeenFrom again(this);
  return call.inputs[0].copy_(drawn[0]);
}

TensorList VmapLevel::draw_repeatably(const OpCall& call, bool has_batched_input) {
  const GeneratorState before = generator_state();
  TensorList results = draw(call, has_batched_input);
  RETAPE_CHECK(generator_state() != before || results[0].numel() == 0, ValueError,
               "vmap: {} can repeat its numbers in each chunk only with the default generator",
               call.op.name);
  return results;
}

TensorList VmapLevel::enter(const OpCall& call) const {
  const Tensor& samples = call.inputs[0];
  // A backward writes to a gradient that nothing else seems to hold.
  const bool may_share =
      static_cast<const Enter*>(call.attributes)->is_argument || detail::is_unshared(samples);
  return detail::dispatch_through(
      call, [&]() -> TensorList { return batched(may_share ? samples : samples.clone()); });
}

Tensor VmapLevel::leave(const Tensor& x) {
  Tensor copy = (batches(x) ? samples_of(x) : expanded(x, size_)).clone();
  Notes::make_for(copy).made_in = serial();
  if (!is_grad_enabled() || !x.requires_grad()) return copy;
  const auto& node = exits_.emplace_back(Ref<autograd::Node>::adopt(new ExitNode(serial())));
  node->edges.push_back(detail::edge_of(x));
  node->edges.push_back(detail::edge_of(copy));
  node->outputs.emplace_back(copy);
  detail::set_edge(copy.impl(), {node});
  return copy;
}

TensorList VmapLevel::transform(const OpCall& call) {
  const OpInfo& op = call.op;
  const bool enters = &op == &op_info<Enter>;
  if ((enters || &op == &op_info<Leave>) &&
      static_cast<const Crossing*>(call.attributes)->level == serial()) {
    return enters ? enter(call) : leave(call.inputs[0]);
  }
  bool has_batched_input = false;
  for (const Tensor& x : call.inputs) has_batched_input = has_batched_input || batches(x);
  if (op.random && repeats_draws) return draw_repeatably(call, has_batched_input);
  if (op.random) return draw(call, has_batched_input);
  if (!has_batched_input) return run_once(call, call.inputs);
  if (op.batching == Batching::shapes_only) return run_on_shapes(call);
  if (!op.returns_views && op.batching != Batching::handles_only) return run_on_samples(call);

  RETAPE_CHECK(op.returns_views || was_made_inside(call.inputs[0]), ValueError,
               "vmap: {} would leave a batched tensor outside the function", op.name);
  const SeenFrom nobody(nullptr);
  return call.run(call.inputs);
}

}  // namespace retape::transforms
