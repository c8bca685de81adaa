#include "recording/leftovers.h"

#include <algorithm>

#include "recording/compiled_node.h"
#include "retape/autograd/history.h"
#include "retape/core/layout.h"

namespace retape::compiler {

using detail::TensorImpl;
using Kind = Outcome::Kind;

Leftovers::Leftovers(detail::CompiledCall& call, Tracer& tracer, Reached& reached, Trace& trace)
    : call_(call), tracer_(tracer), reached_(reached), trace_(trace) {
  detail::Watch rest;
  call.show_result(rest, tensors_);
  if (rest.refusal) {
    tracer.refuse(rest.refusal);
    return;
  }
  trace.result_words = std::move(rest.words);
  trace.result_form = call.result_form();
  result_count_ = tensors_.size();
  for (const Tensor& result : tensors_) {
    if (result.defined() && !tracer.is_made(*result.impl().storage)) reached.add(result.impl());
  }
  reached.settle();
  add_grads();
  for (const Tensor& tensor : tensors_) trace.outcomes.push_back(outcome_of(tensor));
  guard_aliases();
  allow_reuse();
}

void Leftovers::add_grads() {
  for (const Tracer::GradUse& use : tracer_.grad_uses) {
    const Tensor& leaf = reached_.handles()[use.leaf];
    if (!leaf.defined()) continue;
    const Tensor grad = leaf.grad();
    if (use.dropped_at < 0 && use.is_summed && grad.defined()) {
      trace_.summed.push_back(use.leaf);
      reached_.share_grads();
    }
    if (use.dropped_at < 0 && use.before == (grad.defined() ? &grad.impl() : nullptr)) continue;
    if (grad.defined() && grad.requires_grad()) {
      tracer_.refuse(
          "leaves a gradient that itself requires grad; use autograd::grad with create_graph");
    }
    trace_.grad_changes.push_back({use.leaf, use.dropped_at, -1, false});
    tensors_.push_back(grad);
  }
}

Outcome Leftovers::outcome_of(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  const TensorImpl& impl = tensor.impl();
  if (const int watched = reached_.find(impl); watched >= 0) return {Kind::watched, watched};
  const auto position = static_cast<int>(trace_.outcomes.size());
  if (const int first = positions_.try_emplace(&impl, position).first->second; first != position) {
    return {Kind::repeated, first};
  }

  const Tracer::Known storage = tracer_.known(*impl.storage);
  // The caller may write to it, so a constant must be copied.
  Outcome outcome{Kind::made, -1,
                  tracer_.locate(tensor, storage.is_made ? Access::update : Access::read)};
  if (tensor.requires_grad()) {
    if (tensor.is_leaf()) tracer_.refuse("returns a new leaf that requires grad");
    if (!storage.is_made) tracer_.refuse("returns a view of an argument that requires grad");
    trace_.derivative.results.push_back(position);
  } else if (const TensorImpl* root = impl.history.root.get(); root && !storage.is_made) {
    const bool is_via_first =
        storage.tensor >= 0 && reached_.handles()[storage.tensor].impl().history.root.get() == root;
    outcome.index = is_via_first ? storage.tensor : reached_.find(*root);
    outcome.is_untracked = impl.history.untracked;
  }
  return outcome;
}

// A replay's results are no views of each other, so the tape could not follow a write to one.
void Leftovers::guard_aliases() {
  std::unordered_map<int, int> sharers;
  std::unordered_map<int, bool> has_view;
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const Outcome& outcome = trace_.outcomes[i];
    if (outcome.kind != Kind::made || !tracer_.program.buffer_of(outcome.place).is_temporary())
      continue;
    ++sharers[outcome.place.buffer];
    has_view[outcome.place.buffer] |= static_cast<bool>(tensors_[i].impl().history.root);
  }
  for (Outcome& outcome : trace_.outcomes) {
    if (outcome.kind == Kind::made && sharers[outcome.place.buffer] > 1) {
      outcome.is_untracked = has_view[outcome.place.buffer];
    }
  }
  for (size_t i = 0; i < trace_.grad_changes.size(); ++i) {
    const Outcome& grad = trace_.outcomes[result_count_ + i];
    trace_.grad_changes[i].may_reuse = grad.kind == Kind::made && sharers[grad.place.buffer] == 1;
  }
}

// If a replay throws before the old gradient would have been dropped, that must still be whole.
void Leftovers::allow_reuse() {
  const std::vector<Usage> usage = usage_of(tracer_.program);
  for (size_t i = 0; i < trace_.grad_changes.size(); ++i) {
    GradChange& change = trace_.grad_changes[i];
    const Operand& place = trace_.outcomes[result_count_ + i].place;
    if (trace_.outcomes[result_count_ + i].kind == Kind::made)
      change.written_at = usage[place.buffer].first;
    change.may_reuse = change.may_reuse && change.dropped_at >= 0 && place.offset == 0 &&
                       change.written_at >= change.dropped_at;
  }
}

bool Leftovers::are_held_only_as_such() const {
  std::unordered_map<const TensorImpl*, uint32_t> holders;
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const Kind kind = trace_.outcomes[i].kind;
    if (kind != Kind::made && kind != Kind::repeated) continue;
    // One handle is in the result or the leaf, and one is here.
    holders[&tensors_[i].impl()] += 2;
    const TensorImpl* root = tensors_[i].impl().history.root.get();
    if (kind == Kind::made && root && tracer_.is_made(*root->storage)) ++holders[root];
  }
  return std::ranges::all_of(
      holders, [](const auto& each) { return each.first->use_count() <= each.second; });
}

std::vector<Tensor> Leftovers::differentiable() const {
  std::vector<Tensor> results;
  for (const int position : trace_.derivative.results) results.push_back(tensors_[position]);
  return results;
}

PortMemory Leftovers::add_ports() {
  Program& program = trace_.program;
  std::vector<bool> is_shown(program.buffers.size());
  std::vector<bool> is_saved(program.buffers.size());
  const auto save = [&](const Operand& operand) {
    const Buffer& buffer = program.buffer_of(operand);
    is_saved[operand.buffer] =
        buffer.role == Buffer::Role::input ||
        (buffer.is_temporary() && operand.buffer < tracer_.first_sweep_buffer);
  };
  for (const Outcome& outcome : trace_.outcomes) {
    if (outcome.kind == Kind::made) is_shown[outcome.place.buffer] = true;
  }
  for (const Step& step : std::span(program.steps).subspan(trace_.forward_steps))
    std::ranges::for_each(step.operands, save);
  for (const Sweep& sweep : trace_.derivative.sweeps) {
    for (const Outcome& grad : sweep.grads) {
      if (grad.kind == Kind::made) save(grad.place);
    }
  }

  PortMemory memory;
  for (const Buffer::Role role : {Buffer::Role::input, Buffer::Role::temporary}) {
    const bool is_input = role == Buffer::Role::input;
    for (int i = 0; i < std::ssize(program.buffers); ++i) {
      Buffer& buffer = program.buffers[i];
      if (buffer.role != role || !(is_input || is_shown[i] || is_saved[i])) continue;
      if (!is_input) buffer.role = Buffer::Role::output;
      buffer.port = static_cast<int>(trace_.ports.size());
      Storage& storage = *tracer_.storage_of_buffer[i];
      const Tracer::Known& known = tracer_.known(storage);
      trace_.ports.push_back(
          {i, known.tensor, !is_input && !is_shown[i], is_shown[i] || is_saved[i]});
      if (is_saved[i]) trace_.derivative.saved.push_back(buffer.port);
      memory.addresses.push_back(known.tensor >= 0 ? known.start : storage.data());
      memory.storages.push_back(Ref<Storage>::share(&storage));
    }
  }
  return memory;
}

bool Leftovers::replace(const std::shared_ptr<const Trace>& owner) {
  trace_.program = std::move(tracer_.program);
  const PortMemory memory = add_ports();
  std::vector<TensorImpl*> handles;
  for (const Tensor& handle : reached_.handles())
    handles.push_back(handle.defined() ? &handle.impl() : nullptr);
  std::vector<Tensor> fresh(tensors_.size());
  make_outcomes(trace_, memory, handles, fresh);
  attach_node(owner, memory, handles, fresh);
  for (size_t i = 0; i < trace_.grad_changes.size(); ++i) {
    reached_.handles()[trace_.grad_changes[i].leaf].set_grad(fresh[result_count_ + i]);
  }
  call_.set_result(trace_.result_form.get(), std::span(fresh).first(result_count_));
  tensors_.clear();

  // The eager tape is gone now. What is left of the call's storages is held by `memory`, by the
  // outcomes and by the node, or else by something that a replay would leave empty-handed.
  std::vector<uint32_t> holders(trace_.ports.size(), 1);
  for (const Outcome& outcome : trace_.outcomes) {
    if (outcome.kind == Kind::made) ++holders[trace_.program.buffer_of(outcome.place).port];
  }
  for (const int port : trace_.derivative.saved) ++holders[port];
  return std::ranges::all_of(tracer_.storages, [&](const auto& entry) {
    const auto& [storage, known] = entry;
    if (!known.is_made) return true;
    const int port = known.buffer < 0 ? -1 : trace_.program.buffers[known.buffer].port;
    return port >= 0 && storage->use_count() == holders[port];
  });
}

}  // namespace retape::compiler
