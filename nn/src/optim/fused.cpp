#include "optim/fused.h"

#include <algorithm>

#include "optim/checks.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "retape/kernels/optimizer.h"
#include "retape/ops/creation.h"

namespace retape::detail {
namespace {

using kernels::UpdateShare;
using optim::Optimizer;
using optim::ParamGroup;

constexpr int usual_parameter_count = 16;

Tensor as_reals(const Tensor& tensor) {
  return tensor.is_complex() ? tensor.view_as_real() : tensor;
}

/// Quicker than hashing, for a handful of names.
const Tensor* find(const StateDict& state, std::string_view name) {
  for (const NamedTensor& entry : state) {
    if (entry.name == name) return &entry.tensor;
  }
  return nullptr;
}

/// The parameter as the kernel takes it: gapless and at least 32 bits wide. Most are so already,
/// and the others get a copy.
Tensor working_values(const Tensor& parameter) {
  const DType dtype = widened(parameter.dtype());
  if (dtype == parameter.dtype() && is_dense(parameter)) return parameter;
  return empty_like(parameter, {.dtype = dtype}).copy_(parameter);
}

bool is_laid_out_like(const Tensor& tensor, const Tensor& values) {
  return tensor.dtype() == values.dtype() && tensor.device() == values.device() &&
         tensor.shape() == values.shape() &&
         ((tensor.is_contiguous() && values.is_contiguous()) ||
          same_strides(values.shape(), tensor.stride(), values.stride()));
}

Tensor laid_out_like(Tensor tensor, const Tensor& values) {
  if (is_laid_out_like(tensor, values)) return tensor;
  return make_like(values, values.dtype()).copy_(tensor);
}

bool can_write(const Tensor& tensor) { return !tensor.impl().storage->is_read_only(); }

bool is_ready_buffer(const Tensor* buffer, const Tensor& values) {
  return buffer && is_laid_out_like(*buffer, values) && can_write(*buffer);
}

bool is_ready_count(const Tensor* step, const Tensor& values) {
  return step && step->dim() == 0 && step->dtype() == float64 &&
         step->device() == values.device() && can_write(*step);
}

/// Puts the state into a share, unless some of it is missing or has another layout.
bool take_state(UpdateShare& share, const StateDict& state, const Tensor& values,
                const Recipe& recipe) {
  for (int i = 0; i < update::max_buffers; ++i) {
    if (recipe.buffers[i].empty()) continue;
    const Tensor* buffer = find(state, recipe.buffers[i]);
    if (!is_ready_buffer(buffer, values)) return false;
    share.buffers[i] = as_reals(*buffer);
  }
  if (!recipe.counts_steps()) return true;
  const Tensor* step = find(state, "step");
  if (!is_ready_count(step, values)) return false;
  share.step = *step;
  return true;
}

/// Makes the state, or moves it to the layout of the values. Tells whether it starts anew.
bool prepare_state(StateDict& state, const Tensor& values, const Recipe& recipe) {
  // A parameter that turns from real to complex, or back, has other moments.
  const Tensor* first = find(state, recipe.buffers[0]);
  const bool starts = !first || first->is_complex() != values.is_complex();
  if (recipe.counts_steps()) {
    const Tensor* step = starts ? nullptr : find(state, "step");
    if (!is_ready_count(step, values)) {
      const double count = step ? step->item<double>() : 0;
      state.set("step", full({}, count, {.dtype = float64, .device = values.device()}));
    }
  }
  for (const std::string_view name : recipe.buffers) {
    const Tensor* old = starts ? nullptr : find(state, name);
    if (name.empty() || is_ready_buffer(old, values)) continue;
    const Tensor buffer = make_like(values, values.dtype());
    old ? buffer.copy_(*old) : as_reals(buffer).fill_(recipe.initial_value);
    state.set(std::string(name), buffer);
  }
  return starts;
}

/// Empties the states that a step has begun if it fails before it can fill them.
class NewStates {
 public:
  NewStates() = default;
  NewStates(const NewStates&) = delete;
  NewStates& operator=(const NewStates&) = delete;
  ~NewStates() {
    for (StateDict* state : states_) *state = {};
  }

  void add(StateDict& state) { states_.push_back(&state); }
  void keep() { states_.clear(); }

 private:
  SmallVector<StateDict*, usual_parameter_count> states_;
};

/// The shares of one kernel call are those up to `end` that earlier calls leave.
struct Call {
  kernels::UpdateSettings settings;
  int64_t end;
};

}  // namespace

void check_fused_state(const Optimizer& optimizer, const ParamGroup& group, const Recipe& recipe) {
  for (const optim::ParameterState& member : group) {
    const Tensor& parameter = member.parameter;
    const StateDict& state = member.state;
    if (state.empty()) continue;
    const auto where = [&] {
      const auto& all = optimizer.parameters();
      const auto is_it = [&](const Tensor& other) { return other.is_same(parameter); };
      return fmt::format("{}: parameter {}", optimizer.name(),
                         std::ranges::find_if(all, is_it) - all.begin());
    };
    for (const std::string_view name : recipe.buffers) {
      const Tensor* buffer = name.empty() ? nullptr : find(state, name);
      RETAPE_CHECK(!buffer || buffer->shape() == parameter.shape(), ShapeError,
                   "{} has shape {}, but its {} has {}", where(), parameter.shape(), name,
                   buffer->shape());
    }
    if (!recipe.counts_steps()) continue;
    const bool is_adam = recipe.rule.method == update::Method::adam;
    for (const std::string_view name : {{"step"}, recipe.buffers[0], recipe.buffers[is_adam]}) {
      RETAPE_CHECK(state.contains(name), ValueError, R"({} has state, but no "{}")", where(), name);
    }
    const Tensor& step = state["step"];
    RETAPE_CHECK(step.numel() == 1 && !step.is_complex(), ValueError,
                 "{} needs one real number as its step, got {} of shape {}", where(), step.dtype(),
                 step.shape());
  }
}

void fused_update(Optimizer& optimizer, Recipe (*recipe_of)(const ParamGroup&)) {
  SmallVector<UpdateShare, usual_parameter_count> shares;
  SmallVector<const Tensor*, usual_parameter_count> stepped;
  SmallVector<Call, 4> calls;
  NewStates begun;

  // Nothing changes until all the state is known to be sound.
  bool is_checked = false;
  const auto check_all = [&] {
    if (std::exchange(is_checked, true)) return;
    check_state_can_start(optimizer.name());
    for (const ParamGroup& group : optimizer.param_groups()) {
      check_fused_state(optimizer, group, recipe_of(group));
    }
  };

  for (ParamGroup& group : optimizer.param_groups()) {
    const Recipe recipe = recipe_of(group);
    const int64_t earlier_calls = calls.size();
    for (auto& [parameter, state] : group) {
      Tensor grad = parameter.grad();
      if (!grad.defined() || parameter.numel() == 0) continue;
      const Tensor values = working_values(parameter);
      UpdateShare& share = shares.emplace_back();
      share.parameter = as_reals(values);
      share.grad = as_reals(laid_out_like(std::move(grad), values));
      if (!take_state(share, state, values, recipe)) {
        check_all();
        if (state.empty()) begun.add(state);
        share.is_first = prepare_state(state, values, recipe);
        take_state(share, state, values, recipe);
      }
      stepped.push_back(&parameter);

      const Device device = parameter.device();
      if (calls.size() == earlier_calls || calls.back().settings.lr.device() != device) {
        Tensor momentum;
        if (!recipe.momentum.empty()) momentum = group.tensor_of(recipe.momentum, device);
        calls.push_back({{group.tensor_of("lr", device), std::move(momentum), recipe.rule}, 0});
      }
      calls.back().end = shares.size();
    }
  }

  begun.keep();
  int64_t i = 0;
  for (const auto& [settings, end] : calls) {
    kernels::optimizer_step.on(shares[i].parameter)({&shares[i], &shares[0] + end}, settings);
    for (; i < end; ++i) {
      const Tensor& parameter = *stepped[i];
      const Tensor& values = shares[i].parameter;
      if (values.data_ptr() != parameter.data_ptr()) as_reals(parameter).copy_(values);
      parameter.impl().storage->note_write("Optimizer::step");
    }
  }
}

}  // namespace retape::detail
