// The events that a Tracer is told of.

#include "recording/tracer.h"

#include <algorithm>

#include "retape/autograd/history.h"
#include "retape/autograd/tape.h"
#include "retape/kernels/linalg.h"

namespace retape::compiler {
namespace {

constexpr const char* takes_pointer =
    "takes a pointer to a tensor's elements; do that outside the function, or in a custom op";

}  // namespace

Tracer::Tracer(Reached& reached, const Snapshot& snapshot)
    : reached_(reached), snapshot_(snapshot) {
  for (int i = 0; i < reached.watched_count(); ++i) {
    const detail::TensorImpl& handle = reached.handles()[i].impl();
    Known& storage = known(*handle.storage);
    if (storage.tensor >= 0) continue;
    storage.tensor = i;
    storage.start = handle.data();
  }
}

void Tracer::refuse(std::string_view reason) {
  const bool is_first = refusal.empty();
  if (is_first) refusal = reason;
  if (phase == Phase::sweep && std::uncaught_exceptions() == 0) {
    if (is_first) refusal = "has a backward that " + refusal;
    throw ValueError(refusal);
  }
}

void Tracer::note_raw_access(const char* reason) {
  ++raw_accesses_;
  refuse(reason);
}

void Tracer::check_exposures() {
  if (exposures_ > 0) refuse(takes_pointer);
}

void Tracer::run_fallible(FunctionRef<void()> work) {
  try {
    work();
  } catch (...) {
    if (refusal.empty() && phase != Phase::sweep) {
      is_unusual = true;
      refusal = "has caught an error that depends on elements";
    }
    throw;
  }
}

void Tracer::kernel(const kernels::KernelCall& call, FunctionRef<void()> run) {
  if (!is_tracing()) return run();
  Step step{.kernel = find_kernel(call.table)};
  if (!step.kernel) {
    note_raw_access(call.returns_value ? "makes a tensor whose size depends on data"
                                       : "calls a kernel that is not one of retape's");
  }
  if (!refusal.empty()) return run();

  if (step.calls(kernels::map) || step.calls(kernels::copy)) {
    next_use_ = call.uses.data();
  } else {
    next_use_ = nullptr;
    for (const kernels::Use& use : call.uses) known(*use.storage).access = use.access;
    for (const kernels::Use& use : call.uses) {
      if (Access& access = known(*use.storage).access; access != use.access)
        access = Access::update;
    }
  }
  step.kernel->encode(call, *this, step);
  const bool may_fail = step.kernel->effect == Effect::may_fail;
  add(std::move(step));
  run_fallible(run);
  if (may_fail && *static_cast<const kernels::Failure*>(call.result)) {
    is_unusual = refusal.empty();
    refuse("has met a matrix that cannot be factorised");
  }
}

void Tracer::add(Step step) {
  check_effects(step);
  step.origin = static_cast<int>(program.steps.size());
  program.steps.push_back(std::move(step));
}

// A replay in which a factorisation fails starts again eagerly, so nothing may have changed by
// then.
void Tracer::check_effects(const Step& step) {
  const Effect effect = step.kernel ? step.kernel->effect : Effect::draws;
  if (effect == Effect::may_fail && phase == Phase::sweep) refuse("factorises a matrix");
  if (effect == Effect::may_fail && has_changed_state_) {
    refuse("factorises a matrix after it has written to a tensor or drawn random numbers");
  }
  bool changes_state = effect == Effect::draws;
  for (const Operand& operand : step.operands) {
    if (!operand.writes()) continue;
    changes_state = changes_state || program.buffer_of(operand).role == Buffer::Role::input ||
                    operand.buffer < first_sweep_buffer;
  }
  if (changes_state && phase == Phase::sweep) refuse("writes to a tensor or draws random numbers");
  has_changed_state_ = has_changed_state_ || changes_state;
}

int Tracer::number_of(Generator& generator) {
  const std::vector<Generator*>& watched = snapshot_.watch().generators;
  const auto found = std::ranges::find(watched, &generator);
  if (found == watched.end())
    refuse("draws from a generator that is neither the default nor an argument");
  return static_cast<int>(found - watched.begin());
}

void Tracer::host_read(Storage& storage) {
  if (!is_tracing() || known(storage).is_from_host) return;
  note_raw_access(
      "reads a tensor's values on the host, as item() and indexing by a 0-d tensor do; keep them "
      "in tensors, and choose with where or index_select");
}

void Tracer::host_write(Storage& storage) {
  if (!is_tracing()) return;
  Known& state = known(storage);
  if (!state.is_made || state.buffer >= 0) return note_raw_access(takes_pointer);
  state.is_from_host = true;
  if (std::exchange(state.is_exposed, false)) --exposures_;
}

void Tracer::exposed(Storage& storage) {
  if (!is_tracing()) return;
  Known& state = known(storage);
  if (!state.is_made || state.buffer >= 0 || state.is_from_host)
    return note_raw_access(takes_pointer);
  if (!std::exchange(state.is_exposed, true)) ++exposures_;
}

void Tracer::placement_used(Storage& storage) {
  // A replay shows such an op each input at the start of a storage of its own.
  if (phase == Phase::opaque)
    refuse("has a custom op that works on raw memory and uses as_strided or storage_offset");
  if (is_tracing() && !is_made(storage)) reached_.add_placement();
}

void Tracer::created(Storage& storage) {
  if (phase != Phase::done) storages[&storage] = {.is_made = true};
}

void Tracer::destroyed(Storage& storage) noexcept { storages.erase(&storage); }

void Tracer::grad_used(detail::TensorImpl& tensor, Access access) {
  if (!is_tracing()) return;
  const int leaf = is_made(*tensor.storage) ? reached_.find(tensor) : reached_.add(tensor);
  if (leaf < 0) return;
  if (phase == Phase::sweep) return refuse("uses grad()");
  if (detail::requires_grad(tensor) && !tensor.history.owns_node) {
    return refuse("uses the grad() of a tensor that is not a leaf");
  }
  const auto [use, is_first] = grad_use_of_.try_emplace(leaf, grad_uses.size());
  if (is_first && access == Access::write) {
    grad_uses.push_back({leaf, static_cast<int>(program.steps.size()), nullptr});
  } else if (is_first) {
    // An addition holds the leaf's lock already.
    const Tensor* slot = detail::grad_slot_of(tensor).grad;
    const Tensor before = slot ? *slot : Tensor();
    grad_uses.push_back({leaf, -1, before.defined() ? &before.impl() : nullptr});
    reached_.add_grad(leaf, before);
  }
  grad_uses[use->second].is_summed |= access == Access::update;
}

void Tracer::object_used(const detail::Watchable& object) {
  if (is_tracing() && !reached_.add(object)) {
    refuse("uses a module or an optimiser whose members cannot be watched; pass it as an argument");
  }
}

void Tracer::host_effect(const char* what) {
  if (is_tracing()) refuse(what);
}

}  // namespace retape::compiler
