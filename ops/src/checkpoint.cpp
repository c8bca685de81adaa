#include "retape/ops/checkpoint.h"

#include <mutex>

#include "autocast_rules.h"
#include "retape/autograd/saved.h"
#include "retape/tensor.h"

namespace retape::detail {
namespace {

constexpr const char* name = "checkpoint";

/// What one checkpointed call needs to run again, and the tensors that it then makes.
class Frame final : public Shared {
 public:
  Frame(Callback<void(const Tensors&)> function, const Tensors& inputs, bool preserve_rng_state)
      : function_(std::move(function)) {
    for (const Tensor& input : inputs) {
      Input& kept = inputs_.emplace_back();
      if (input.defined()) kept = {Saved(name, input), input.requires_grad()};
    }
    if (preserve_rng_state) random_state_ = default_generator().get_state();
    for (const DeviceType type : autocast_device_types) {
      autocast_.push_back(autocast_in_effect(type));
    }
  }

  /// Notes a tensor that the first run would have saved.
  size_t add(const Tensor& tensor) {
    const std::lock_guard lock(mutex_);
    slots_.push_back({TensorType(tensor), tensor.impl().storage->version(), true, {}});
    return slots_.size() - 1;
  }

  /// Each tensor is handed out once, so that it is freed as soon as its node has run.
  Tensor take(size_t position) {
    const std::lock_guard lock(mutex_);
    if (!slots_[position].recomputed) recompute();
    return std::exchange(slots_[position].recomputed, std::nullopt).value_or(Saved()).unpack(name);
  }

  void drop(size_t position) {
    const std::lock_guard lock(mutex_);
    slots_[position].wanted = false;
    slots_[position].recomputed.reset();
  }

 private:
  struct Input {
    std::optional<Saved> saved;
    bool requires_grad = false;
  };

  struct Slot {
    TensorType type;
    uint64_t version;
    bool wanted;
    std::optional<Saved> recomputed;
  };

  class RandomState {
   public:
    explicit RandomState(const std::optional<GeneratorState>& state) : restores_(state) {
      if (state) default_generator().set_state(*state);
    }
    RandomState(const RandomState&) = delete;
    RandomState& operator=(const RandomState&) = delete;
    ~RandomState() {
      if (restores_) default_generator().set_state(before_);
    }

   private:
    bool restores_;
    GeneratorState before_ = default_generator().get_state();
  };

  void recompute() {
    const InferenceMode recording(false);
    Tensors inputs;
    for (const auto& [saved, requires_grad] : inputs_) {
      inputs.push_back(saved ? saved->unpack(name).requires_grad_(requires_grad) : Tensor());
    }
    size_t count = 0;
    const autograd::SavedTensorHooks hooks([&](const Tensor& tensor) {
      if (count < slots_.size()) refill(slots_[count], tensor);
      ++count;
      // The function may run a backward of its own.
      return [tensor] { return tensor; };
    });
    const RandomState random_state(random_state_);
    call_under_autocast(0, inputs);
    RETAPE_CHECK(
        count >= slots_.size(), AutogradError,
        "checkpoint: the function saved {} tensors at first and {} when run again; it must "
        "run the same ops both times",
        slots_.size(), count);
  }

  void call_under_autocast(size_t type, const Tensors& inputs) const {
    if (type == autocast_.size()) {
      function_(inputs);
    } else if (autocast_[type] == autocast_in_effect(autocast_device_types[type])) {
      call_under_autocast(type + 1, inputs);
    } else {
      const Autocast scope(autocast_device_types[type],
                           {autocast_[type], autocast_[type].has_value()});
      call_under_autocast(type + 1, inputs);
    }
  }

  static void refill(Slot& slot, const Tensor& tensor) {
    const TensorType& type = slot.type;
    RETAPE_CHECK(tensor.shape() == type.shape && tensor.dtype() == type.dtype &&
                     tensor.device() == type.device,
                 AutogradError,
                 "checkpoint: where the function saved {} {} at first, it saved {} {} when run "
                 "again; it must run the same ops both times",
                 type.dtype, type.shape, tensor.dtype(), tensor.shape());
    const Storage& storage = *tensor.impl().storage;
    RETAPE_CHECK(!slot.wanted || storage.version() == slot.version, AutogradError,
                 "checkpoint: a tensor of shape {} that the function reads was changed in place by "
                 "{} before its backward",
                 type.shape, storage.last_writer());
    if (slot.wanted) slot.recomputed = Saved(name, tensor);
  }

  Callback<void(const Tensors&)> function_;
  std::vector<Input> inputs_;
  std::optional<GeneratorState> random_state_;
  std::vector<std::optional<DType>> autocast_;
  std::recursive_mutex mutex_;
  std::vector<Slot> slots_;
};

/// A node's claim on one of a frame's tensors.
class Claim {
 public:
  Claim(Ref<Frame> frame, const Tensor& tensor)
      : frame_(std::move(frame)), position_(frame_->add(tensor)) {}
  Claim(Claim&&) = default;
  Claim& operator=(Claim&&) = delete;
  ~Claim() {
    if (frame_) frame_->drop(position_);
  }

  Tensor operator()() const { return frame_->take(position_); }

 private:
  Ref<Frame> frame_;
  size_t position_;
};

}  // namespace

void run_checkpointed(FunctionRef<void()> first, Callback<void(const Tensors&)> again,
                      const Tensors& inputs, bool preserve_rng_state) {
  if (!is_grad_enabled()) {
    first();
    return;
  }
  const auto frame = make_ref<Frame>(std::move(again), inputs, preserve_rng_state);
  const autograd::SavedTensorHooks hooks(
      [&](const Tensor& tensor) { return Claim(frame, tensor); });
  first();
}

}  // namespace retape::detail
