#include "fused.h"

#include <algorithm>
#include <vector>

#include "checks.h"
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
constexpr std::string_view product_name = "mu_product";

Tensor as_reals(const Tensor& tensor) {
  return tensor.is_complex() ? tensor.view_as_real() : tensor;
}

/// A linear search, which is quicker than hashing for the handful of names in a state.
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
  return empty_like(values).copy_(tensor);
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
                const StepConfig& config) {
  for (int i = 0; i < update::max_buffers; ++i) {
    if (config.buffers[i].empty()) continue;
    const Tensor* buffer = find(state, config.buffers[i]);
    if (!is_ready_buffer(buffer, values)) return false;
    share.buffers[i] = as_reals(*buffer);
  }
  if (!config.counts_steps()) return true;
  const Tensor* step = find(state, "step");
  if (!is_ready_count(step, values)) return false;
  share.step = *step;
  if (!config.has_momentum_product()) return true;
  const Tensor* product = find(state, product_name);
  if (!is_ready_count(product, values)) return false;
  share.buffers[update::momentum_product_buffer] = *product;
  return true;
}

/// Makes the state, or moves it to the layout of the values. Tells whether it starts anew.
bool prepare_state(StateDict& state, const Tensor& values, const StepConfig& config,
                   ParamGroup& group) {
  // A parameter that turns from real to complex, or back, has other moments.
  const Tensor* first = find(state, config.buffers[0]);
  const bool starts = !first || first->is_complex() != values.is_complex();
  const auto prepare_number = [&](std::string_view name, double initial) {
    const Tensor* old = starts ? nullptr : find(state, name);
    if (is_ready_count(old, values)) return;
    const double number = old ? old->item<double>() : initial;
    state.set(std::string(name), full({}, number, {.dtype = float64, .device = values.device()}));
  };
  if (config.counts_steps()) prepare_number("step", 0);
  if (config.has_momentum_product()) prepare_number(product_name, 1);
  for (const std::string_view name : config.buffers) {
    const Tensor* old = starts ? nullptr : find(state, name);
    if (name.empty() || is_ready_buffer(old, values)) continue;
    const Tensor buffer = empty_like(values);
    if (old) {
      buffer.copy_(*old);
    } else if (config.first_starts_at_lr && name == config.buffers[0]) {
      as_reals(buffer).copy_(group.tensor_of("lr", values.device()));
    } else {
      as_reals(buffer).fill_(config.initial_value);
    }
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

/// One kernel call. It updates the shares from the previous call's `end` up to its own.
struct Call {
  kernels::UpdateSettings settings;
  int64_t end;
};

using Stepped = SmallVector<const Tensor*, usual_parameter_count>;

/// Tells for each parameter whether it may overlap another in memory. Empty if none does.
std::vector<bool> find_aliases(const Stepped& parameters) {
  struct Span {
    uintptr_t begin;
    uintptr_t end;
    int64_t number;
  };
  SmallVector<Span, usual_parameter_count> spans;
  for (const Tensor* p : parameters) {
    const auto begin = reinterpret_cast<uintptr_t>(p->impl().data());
    spans.push_back(
        {begin, begin + extent(p->shape(), p->stride()) * p->element_size(), spans.size()});
  }
  std::ranges::sort(spans, {}, &Span::begin);

  std::vector<bool> is_alias;
  Span furthest = {};
  for (const Span& span : spans) {
    if (span.begin < furthest.end) {
      is_alias.resize(spans.size());
      is_alias[span.number] = is_alias[furthest.number] = true;
    }
    if (span.end > furthest.end) furthest = span;
  }
  return is_alias;
}

}  // namespace

void check_fused_state(const Optimizer& optimizer, const ParamGroup& group,
                       const StepConfig& config) {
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
    for (const std::string_view name : config.buffers) {
      const Tensor* buffer = name.empty() ? nullptr : find(state, name);
      RETAPE_CHECK(!buffer || buffer->shape() == parameter.shape(), ShapeError,
                   "{} has shape {}, but its {} has {}", where(), parameter.shape(), name,
                   buffer->shape());
    }
    if (!config.counts_steps()) continue;
    // The second buffer of RMSprop comes and goes with its momentum.
    const bool needs_two = !config.buffers[1].empty() && !config.rule.has_momentum;
    const std::string_view numbers[] = {"step",
                                        config.has_momentum_product() ? product_name : "step"};
    for (const std::string_view name :
         {numbers[0], numbers[1], config.buffers[0], config.buffers[needs_two]}) {
      RETAPE_CHECK(state.contains(name), ValueError, R"({} has state, but no "{}")", where(), name);
    }
    for (const std::string_view name : numbers) {
      const Tensor& number = *find(state, name);
      RETAPE_CHECK(number.numel() == 1 && !number.is_complex(), ValueError,
                   "{} needs one real number as its {}, got {} of shape {}", where(), name,
                   number.dtype(), number.shape());
    }
  }
}

void fused_update(Optimizer& optimizer, StepConfig (*config_of)(const ParamGroup&)) {
  SmallVector<UpdateShare, usual_parameter_count> shares;
  Stepped stepped;
  SmallVector<Call, 4> calls;
  NewStates begun;

  // Nothing changes until all the state is known to be sound.
  bool is_checked = false;
  const auto check_all = [&] {
    if (std::exchange(is_checked, true)) return;
    check_state_can_start(optimizer.name());
    for (const ParamGroup& group : optimizer.param_groups()) {
      check_fused_state(optimizer, group, config_of(group));
    }
  };

  for (ParamGroup& group : optimizer.param_groups()) {
    const StepConfig config = config_of(group);
    const int64_t earlier_calls = calls.size();
    for (auto& [parameter, state] : group) {
      Tensor grad = parameter.grad();
      if (!grad.defined() || parameter.numel() == 0) continue;
      const Tensor values = working_values(parameter);
      UpdateShare& share = shares.emplace_back();
      share.parameter = as_reals(values);
      share.grad = as_reals(laid_out_like(std::move(grad), values));
      if (!take_state(share, state, values, config)) {
        check_all();
        if (state.empty()) begun.add(state);
        share.is_first = prepare_state(state, values, config, group);
        take_state(share, state, values, config);
      }
      stepped.push_back(&parameter);

      const Device device = parameter.device();
      if (calls.size() == earlier_calls || calls.back().settings.lr.device() != device) {
        Tensor momentum;
        if (!config.momentum.empty()) momentum = group.tensor_of(config.momentum, device);
        calls.push_back({{group.tensor_of("lr", device), std::move(momentum), config.rule}, 0});
      }
      calls.back().end = shares.size();
    }
  }

  // Overlapping parameters are updated one after another, so each sees the previous one's result.
  const std::vector<bool> is_alias = find_aliases(stepped);
  const auto waits = [&](int64_t i) { return !is_alias.empty() && is_alias[i]; };
  const auto is_copy = [&](int64_t i) {
    return shares[i].parameter.impl().data() != stepped[i]->impl().data();
  };

  begun.keep();
  int64_t i = 0;
  for (const auto& [settings, end] : calls) {
    while (i < end) {
      if (waits(i) && is_copy(i)) shares[i].parameter.copy_(as_reals(*stepped[i]));
      int64_t last = i + 1;
      while (last < end && !waits(last)) ++last;
      kernels::optimizer_step.on(shares[i].parameter)({&shares[i], &shares[0] + last}, settings);
      for (; i < last; ++i) {
        if (is_copy(i)) as_reals(*stepped[i]).copy_(shares[i].parameter);
        stepped[i]->impl().storage->note_write("Optimizer::step");
      }
    }
  }
}

}  // namespace retape::detail
