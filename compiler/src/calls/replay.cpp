#include "calls/replay.h"

#include <algorithm>

#include "recording/compiled_node.h"
#include "retape/autograd/tape.h"
#include "retape/core/make.h"

namespace retape::compiler {
namespace {

using detail::grad_slot_of;

/// Larger values that are saved for a backward get blocks of their own, which the cache can reuse.
constexpr int64_t largest_packed = 4096;

bool lies_at(const Tensor& tensor, const Program& program, const Operand& place) {
  const detail::TensorImpl& impl = tensor.impl();
  const Layout& layout = program.layout_of(place);
  const auto in_bytes = [&](int64_t stride) { return stride * element_size(impl.dtype); };
  return impl.offset == 0 &&
         std::cmp_equal(impl.storage->bytes(), program.buffer_of(place).bytes) &&
         impl.dtype == layout.dtype && impl.shape == layout.shape &&
         std::ranges::equal(impl.strides, layout.strides, {}, in_bytes);
}

}  // namespace

// Eager backwards on several threads may add to one leaf, since each addition takes its lock.
bool Replayer::lock_sums(const Trace& trace, const Snapshot& now) {
  const Watched watched = now.watch().tensors;
  locks_.reserve(trace.summed.size());
  for (const int leaf : trace.summed) locks_.push_back(grad_slot_of(*watched[leaf]).mutex);
  std::ranges::sort(locks_);
  for (detail::ObjectMutex* mutex : locks_) mutex->lock();
  return std::ranges::all_of(trace.summed, [&](int leaf) {
    return grad_slot_of(*watched[leaf]).grad->is_same(*now.grad_of(leaf));
  });
}

void Replayer::unlock_sums() noexcept {
  for (detail::ObjectMutex* mutex : locks_) mutex->unlock();
  locks_.clear();
}

// A gradient that the function drops, and that nothing else can see, lends the next its memory.
void Replayer::reuse_grads(const Trace& trace, Watched watched) {
  size_t position = trace.outcomes.size() - trace.grad_changes.size();
  for (const GradChange& change : trace.grad_changes) {
    const size_t own = position++;
    const Tensor* old = change.may_reuse ? grad_slot_of(*watched[change.leaf]).grad : nullptr;
    if (!old || !old->defined() || !detail::is_unshared(*old) || old->impl().history.node) continue;
    const Operand& place = trace.outcomes[own].place;
    if (!lies_at(*old, trace.program, place)) continue;
    outcomes_[own] = *old;
    memory_.storages[trace.program.buffer_of(place).port] = old->impl().storage;
  }
}

void Replayer::place_ports(const Trace& trace, Watched watched) {
  int64_t packed_bytes = 0;
  for (size_t i = 0; i < trace.ports.size(); ++i) {
    const Port& port = trace.ports[i];
    const Buffer& buffer = trace.program.buffers[port.buffer];
    Ref<Storage>& storage = memory_.storages[i];
    if (port.tensor >= 0) {
      memory_.addresses[i] = watched[port.tensor]->data();
      if (port.is_kept) storage = watched[port.tensor]->storage;
    } else if (port.is_packed && buffer.device.is_cpu() && buffer.bytes <= largest_packed) {
      packed_bytes += aligned_bytes(buffer.bytes, buffer.device);
    } else {
      if (!storage) storage = Storage::allocate(buffer.bytes, buffer.device);
      memory_.addresses[i] = storage->data();
    }
  }
  if (packed_bytes == 0) return;
  const Ref<Storage> block = Storage::allocate(packed_bytes, Device());
  std::byte* next = block->data();
  for (size_t i = 0; i < trace.ports.size(); ++i) {
    if (!trace.ports[i].is_packed || memory_.storages[i]) continue;
    memory_.storages[i] = block;
    memory_.addresses[i] = next;
    next += aligned_bytes(trace.program.buffers[trace.ports[i].buffer].bytes, Device());
  }
}

// The old gradients end up among the outcomes, and so are freed after the locks are released.
void Replayer::set_grads(const Trace& trace, Watched watched) {
  size_t position = trace.outcomes.size() - trace.grad_changes.size();
  for (const GradChange& change : trace.grad_changes) {
    Tensor& grad = outcomes_[position++];
    Tensor* slot = grad_slot_of(*watched[change.leaf]).grad;
    slot ? std::swap(*slot, grad) : handle_of(watched[change.leaf]).set_grad(grad);
  }
}

[[gnu::flatten]] bool Replayer::replay(const std::shared_ptr<const Trace>& owner,
                                       const Executable& executable, const Snapshot& now,
                                       detail::CompiledCall& call) {
  struct CleanUp {
    ~CleanUp() {
      self.unlock_sums();
      self.memory_.clear();
      self.outcomes_.clear();
    }
    Replayer& self;
  } const clean_up{*this};

  const Trace& trace = *owner;
  const Watched watched = now.watch().tensors;
  memory_.addresses.resize(trace.ports.size());
  memory_.storages.resize(trace.ports.size());
  outcomes_.resize(trace.outcomes.size());
  reuse_grads(trace, watched);
  place_ports(trace, watched);
  make_outcomes(trace, memory_, watched, outcomes_);
  for (const int tensor : trace.written)
    watched[tensor]->storage->note_write("a compiled function");
  // The result is made first, so that a call which has done its work cannot run out of memory.
  attach_node(owner, memory_, watched, outcomes_);
  call.set_result(trace.result_form.get(),
                  std::span(outcomes_).first(outcomes_.size() - trace.grad_changes.size()));

  if (!trace.summed.empty() && !lock_sums(trace, now)) return false;
  Executable::Call run{memory_.addresses, now.watch().generators, workspace};
  try {
    if (!executable.run(run)) return false;
  } catch (...) {
    unlock_sums();
    for (const GradChange& change : trace.grad_changes) {
      if (change.dropped_at >= 0 && change.dropped_at <= run.reached)
        handle_of(watched[change.leaf]).set_grad({});
    }
    throw;
  }
  set_grads(trace, watched);
  return true;
}

}  // namespace retape::compiler
