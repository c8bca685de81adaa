#include "level.h"

#include <atomic>

#include "forward/dual_level.h"
#include "vmap/custom_ops.h"

namespace retape::transforms {
namespace {

uint64_t next_serial() {
  static constinit std::atomic<uint64_t> made = 0;
  return made.fetch_add(1, std::memory_order_relaxed) + 1;
}

}  // namespace

// Autocast must get an op before the level does, which records it with the dtypes that it is given.
Level::Level(int& count) : count_(count), serial_(next_serial()) {
  for (int i = 0; outer() && i < device_type_count; ++i) {
    const auto type = static_cast<DeviceType>(i);
    if (const auto dtype = detail::autocast_in_effect(type)) {
      autocasts_[i].emplace(type, AutocastOptions{dtype});
    }
  }
  ++count_;
}

Level* Level::first_from(Interceptor* next) {
  while (next && !next->is_transform()) next = next->outer();
  return static_cast<Level*>(next);
}

// The innermost level takes a custom op's samples apart, whichever vmap they belong to. The op's
// node then saves tensors that all levels have seen, which its backward needs for their tangents.
TensorList Level::forward(const OpCall& call) {
  VmapLevel* batching = innermost_batching(*this, call.inputs);
  if (!batching || call.op.returns_views || !is_custom(call.op)) return transform(call);
  const SeenFrom again(this);
  return run_custom_op(*batching, call);
}

TensorList Level::backward(const OpInfo& op, const Context& context,
                           FunctionRef<TensorList()> run) {
  if (!is_custom(op)) return run();
  RETAPE_CHECK(!op.once_differentiable || !dynamic_cast<DualLevel*>(this), AutogradError,
               "{}: this op is differentiable only once, so its backward cannot run under forward "
               "mode; write that backward in differentiable ops",
               op.name);
  return run_custom_backward(*this, op, context, run);
}

bool is_custom(const OpInfo& op) {
  // The registry takes a lock and a search, so each thread remembers the built-in ops that it met.
  constexpr size_t slots = 256;
  static constinit thread_local const OpInfo* built_in[slots] = {};
  const OpInfo*& slot = built_in[reinterpret_cast<uintptr_t>(&op) / sizeof(OpInfo) % slots];
  if (slot == &op) return false;
  if (!op.internal && !detail::is_built_in(op)) return true;
  slot = &op;
  return false;
}

bool are_tangents_recorded() {
  const Level* level = Level::innermost();
  while (level && !level->has_recorded_tangents()) level = level->enclosing();
  return level != nullptr;
}

}  // namespace retape::transforms
