#include "retape/ops/checkpoint.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "autocast_state.h"
#include "hidden_interceptors.h"
#include "retape/autograd/saved.h"
#include "retape/autograd/thread_state.h"
#include "retape/core/fork.h"
#include "retape/ops/interceptor.h"
#include "retape/ops/recomputation.h"
#include "retape/tensor.h"

namespace retape::detail {
namespace {

constexpr const char* name = "checkpoint";

thread_local bool recomputing = false;

/// A run of a checkpointed function. The first fills `values`, and a later one reads them.
struct CheckpointRun {
  Tensors& values;
  bool is_first;
  CheckpointRun* outer;
  size_t read = 0;
};

constinit thread_local CheckpointRun* innermost_run = nullptr;

/// Reading the state only to put it back does not keep a compiled function from replaying.
GeneratorState current_state() {
  const HiddenRecorder hidden;
  return default_generator().get_state();
}

/// Sets the default generator for a scope.
class RandomState {
 public:
  explicit RandomState(const std::optional<GeneratorState>& state) : restores_(state) {
    if (state) move_to(*state);
  }
  RandomState(const RandomState&) = delete;
  RandomState& operator=(const RandomState&) = delete;
  ~RandomState() {
    if (restores_) move_to(before_);
  }

 private:
  // Setting the state would keep a compiled function from replaying, even if it draws nothing.
  static void move_to(const GeneratorState& state) {
    if (current_state() != state) default_generator().set_state(state);
  }

  bool restores_;
  GeneratorState before_ = current_state();
};

/// Notes the storages that ops write to.
struct WriteTracker final : Interceptor {
  TensorList forward(const OpCall& call) override {
    if (call.in_place) storages.insert(call.inputs[0].impl().storage.get());
    return call.run(call.inputs);
  }

  std::set<const Storage*> storages;
};

/// What it takes to call a function again as it was first called.
class Call {
 public:
  Call(Callback<void(const Tensors&)> function, const Tensors& inputs, bool preserve_rng_state)
      : function_(std::move(function)) {
    for (const Tensor& input : inputs) {
      const auto first = std::ranges::find_if(inputs, [&](auto& t) { return t.is_same(input); });
      Input& kept = inputs_.emplace_back(Input{.first_position = first - inputs.begin()});
      if (!input.defined() || &*first != &input) continue;
      kept.saved = Saved(name, input);
      kept.requires_grad = input.requires_grad();
      if (kept.requires_grad && input.is_leaf()) kept.parameter = input;
    }
    if (preserve_rng_state) random_state_ = current_state();
    for (const DeviceType type : autocast_device_types)
      autocast_.push_back(autocast_in_effect(type));
  }

  Tensors inputs() const {
    Tensors all;
    for (const auto& [first_position, saved, requires_grad, parameter] : inputs_) {
      if (saved.is_empty()) {
        all.push_back(first_position < std::ssize(all) ? all[first_position] : Tensor());
        continue;
      }
      const Tensor values = saved.unpack(name);
      all.push_back(parameter.defined() ? parameter : values.requires_grad_(requires_grad));
    }
    return all;
  }

  void run_first(FunctionRef<void()> function) const {
    CheckpointRun own = {first_values_, true, innermost_run};
    const Override running(innermost_run, &own);
    function();
  }

  void run(const Tensors& inputs) const {
    const RandomState random_state(random_state_);
    const Override again(recomputing, true);
    CheckpointRun own = {first_values_, false, innermost_run};
    const Override running(innermost_run, &own);
    run_under_autocast(0, inputs);
  }

 private:
  // A function may compare its arguments by identity. So a tensor that was passed twice is again
  // one handle in the second run, and a leaf that requires grad is passed as the original handle.
  struct Input {
    int64_t first_position;
    Saved saved = {};
    bool requires_grad = false;
    Tensor parameter = {};
  };

  void run_under_autocast(size_t type, const Tensors& inputs) const {
    if (type == autocast_.size()) {
      function_(inputs);
    } else if (autocast_[type] == autocast_in_effect(autocast_device_types[type])) {
      run_under_autocast(type + 1, inputs);
    } else {
      const Autocast scope(autocast_device_types[type],
                           {autocast_[type], autocast_[type].has_value()});
      run_under_autocast(type + 1, inputs);
    }
  }

  Callback<void(const Tensors&)> function_;
  std::vector<Input> inputs_;
  mutable Tensors first_values_;  // for as_in_first_run
  std::optional<GeneratorState> random_state_;
  std::vector<std::optional<DType>> autocast_;
};

/// The tensors that the ops of one checkpointed call have saved. Its lock is never held while the
/// program's code runs, a tensor's deleter included, since that may wait for Python's lock.
class Frame final : public Shared {
 public:
  explicit Frame(Call call) : call_(std::move(call)) {}

  const Call& call() const { return call_; }

  /// Notes a tensor that the first run would have saved.
  size_t add(const Tensor& tensor) {
    const std::lock_guard lock(mutex_);
    slots_.push_back({TensorType(tensor), tensor.impl().storage->version()});
    return slots_.size() - 1;
  }

  /// Each tensor is handed out once, so that it is freed as soon as its node has run.
  Tensor take(size_t position) {
    std::unique_lock lock(mutex_);
    const Saved found = std::exchange(slots_[position].recomputed, {});
    std::vector<Slot> refilled = found.is_empty() ? slots_ : std::vector<Slot>();
    lock.unlock();
    if (!found.is_empty()) return found.unpack(name);

    recompute(refilled);
    lock.lock();
    for (size_t i = 0; i < refilled.size(); ++i) {
      if (i != position && slots_[i].wanted)
        std::swap(slots_[i].recomputed, refilled[i].recomputed);
    }
    lock.unlock();
    return refilled[position].recomputed.unpack(name);
  }

  void drop(size_t position) {
    Saved dropped;
    const std::lock_guard lock(mutex_);
    slots_[position].wanted = false;
    std::swap(slots_[position].recomputed, dropped);
  }

 private:
  struct Slot {
    TensorType type;
    uint64_t version;
    bool wanted = true;
    Saved recomputed = {};
  };

  void recompute(std::vector<Slot>& slots) const {
    const InferenceMode recording(false);
    const OutsideLevels as_at_first;
    const Tensors inputs = call_.inputs();
    WriteTracker writes;
    const InterceptorScope watching(writes);
    size_t count = 0;
    const autograd::SavedTensorHooks hooks([&](const Tensor& tensor) {
      if (count < slots.size()) refill(slots[count], tensor, writes);
      ++count;
      // Keep the tensor for the second run's own tape too, because the function may run a backward
      // inside itself.
      return [tensor] { return tensor; };
    });
    call_.run(inputs);
    RETAPE_CHECK(
        count >= slots.size(), AutogradError,
        "checkpoint: the function saved {} tensors at first and {} when run again; it must "
        "run the same ops both times",
        slots.size(), count);
  }

  static void refill(Slot& slot, const Tensor& tensor, const WriteTracker& own_writes) {
    const TensorType& type = slot.type;
    RETAPE_CHECK(type.describes(tensor), AutogradError,
                 "checkpoint: where the function saved {} {} at first, it saved {} {} when run "
                 "again; it must run the same ops both times",
                 type.dtype(), type.shape(), tensor.dtype(), tensor.shape());
    if (!slot.wanted) return;
    const Storage& storage = *tensor.impl().storage;
    RETAPE_CHECK(storage.version() == slot.version || own_writes.storages.contains(&storage),
                 AutogradError,
                 "checkpoint: a tensor of shape {} that the function reads was changed in place by "
                 "{} before its backward",
                 type.shape(), storage.last_writer());
    slot.recomputed = Saved(name, tensor);
  }

  Call call_;
  ObjectMutex mutex_;
  std::vector<Slot> slots_;
};

/// The unpack function that a node keeps for one of a frame's tensors. Destroying it tells the
/// frame that the tensor is no longer needed.
class SlotHandle {
 public:
  SlotHandle(Ref<Frame> frame, const Tensor& tensor)
      : frame_(std::move(frame)), position_(frame_->add(tensor)) {}
  SlotHandle(SlotHandle&&) = default;
  SlotHandle& operator=(SlotHandle&&) = delete;
  ~SlotHandle() {
    if (frame_) frame_->drop(position_);
  }

  Tensor operator()() const { return frame_->take(position_); }

 private:
  Ref<Frame> frame_;
  size_t position_;
};

}  // namespace

bool is_recomputing() { return recomputing; }

Tensor as_in_first_run(Tensor value) {
  // The second run of a function includes new first runs of those nested in it.
  CheckpointRun* later = innermost_run;
  while (later && later->is_first) later = later->outer;
  if (later) {
    RETAPE_CHECK(later->read < later->values.size(), AutogradError,
                 "checkpoint: the function must run the same ops both times");
    value = later->values[later->read++];
  }
  for (CheckpointRun* run = innermost_run; run != later; run = run->outer) {
    run->values.push_back(value);
  }
  return value;
}

void run_checkpointed(FunctionRef<void()> first, Callback<void(const Tensors&)> again,
                      const Tensors& inputs, bool preserve_rng_state) {
  // Samples, tangents, a transform's arguments and a module's borrowed weights are gone by the time
  // of the backward, so the function could not run again.
  if (!is_grad_enabled() || thread_state.transforms.has_any()) {
    first();
    return;
  }
  const auto frame = make_ref<Frame>(Call(std::move(again), inputs, preserve_rng_state));
  const autograd::SavedTensorHooks hooks(
      [&](const Tensor& tensor) { return SlotHandle(frame, tensor); });
  frame->call().run_first(first);
}

}  // namespace retape::detail
