#include "retape/optim/optimizer.h"

#include <typeinfo>
#include <unordered_map>
#include <unordered_set>

#include "retape/autograd/grad_mode.h"
#include "retape/autograd/thread_state.h"
#include "retape/core/layout.h"

namespace retape::optim {
namespace {

/// Finds a parameter's group and position. It is behind a pointer to keep <unordered_map> out of
/// the public header.
struct Places final : detail::Shared {
  struct Place {
    size_t group;
    size_t member;
  };

  std::unordered_map<const void*, Place> of;
};

auto& places_in(const detail::Ref<detail::Shared>& shared) {
  RETAPE_CHECK(shared, ValueError, "Optimizer: it has been moved from");
  return static_cast<Places&>(*shared).of;
}

}  // namespace

Optimizer::Optimizer(std::string name, const std::vector<Tensor>& parameters, Settings defaults)
    : name_(std::move(name)),
      defaults_(std::move(defaults)),
      places_(detail::Ref<detail::Shared>::adopt(new Places)) {
  RETAPE_CHECK(!parameters.empty(), ValueError,
               "{}: there are no parameters; a module has only those that its members() lists",
               name_);
  RETAPE_CHECK(add_param_group(parameters).contains("lr"), ValueError,
               R"({}: its settings must include "lr")", name_);
}

Optimizer::~Optimizer() = default;

ParamGroup& Optimizer::add_param_group(const std::vector<Tensor>& parameters,
                                       const Settings& changes) {
  ParamGroup group(name_, defaults_);
  for (const Setting& change : changes) group.set(change.name, change.value);

  auto& places = places_in(places_);
  std::unordered_set<const void*> seen;
  group.members_.reserve(parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Tensor& parameter = parameters[i];
    RETAPE_CHECK(parameter.defined(), ValueError, "{}: parameter {} is undefined", name_, i);
    RETAPE_CHECK(parameter.is_leaf(), AutogradError,
                 "{}: parameter {} is the result of a recorded op, so it never gets a gradient; "
                 "pass the leaf, or make one with detach().requires_grad_()",
                 name_, i);
    RETAPE_CHECK(!places.contains(&parameter.impl()), ValueError,
                 "{}: parameter {} of the new group is in another group already", name_, i);
    if (seen.insert(&parameter.impl()).second) group.members_.push_back({parameter, {}});
  }
  ParamGroup& added = groups_.emplace_back(std::move(group));
  size_t member = 0;
  for (const auto& [parameter, state] : added) {
    parameters_.push_back(parameter);
    places[&parameter.impl()] = {groups_.size() - 1, member++};
  }
  return added;
}

StateDict& Optimizer::state(const Tensor& parameter) {
  const auto& places = places_in(places_);
  const auto found = places.find(parameter.defined() ? &parameter.impl() : nullptr);
  RETAPE_CHECK(found != places.end(), ValueError, "{}: that tensor is not one of its parameters",
               name_);
  return groups_[found->second.group].members_[found->second.member].state;
}

void Optimizer::check_parameters() const {
  for (size_t i = 0; i < parameters_.size(); ++i) {
    RETAPE_CHECK(
        detail::is_writable(parameters_[i]) || !parameters_[i].grad().defined(), ValueError,
        "{}: parameter {} is read-only or its elements overlap; train a clone of it", name_, i);
    if (detail::thread_state.transforms.dual_levels == 0) continue;
    const Tensor grad = parameters_[i].grad();
    RETAPE_CHECK(!grad.defined() || !grad.impl().storage->annex(), AutogradError,
                 "{}: its step would drop the tangent of gradient {}; write the update in ops, or "
                 "step after the dual level",
                 name_, i);
  }
}

void Optimizer::show_state(detail::Watch& watch) const {
  watch.objects.push_back(this);
  watch.address(&typeid(*this));
  if (!detail::is_library_type(typeid(*this))) {
    watch.refuse(
        "an optimiser of the program's own is known only by a base class; pass it as its own type");
  }
  watch.word(groups_.size());
  for (const ParamGroup& group : groups_) group.show_state(watch);
}

void Optimizer::step() {
  note_use();
  check_parameters();
  const NoGrad off;
  update();
}

Tensor Optimizer::step(Closure closure) {
  note_use();
  const NoGrad off;
  return update_with([&] {
    const GradMode on(true);
    Tensor loss = closure();
    check_parameters();
    return loss;
  });
}

Tensor Optimizer::update_with(Closure closure) {
  Tensor loss = closure();
  update();
  return loss;
}

void Optimizer::zero_grad(const ZeroGradOptions& options) {
  note_use();
  for (const Tensor& parameter : parameters_) {
    if (options.set_to_none) {
      parameter.set_grad({});
    } else if (const Tensor grad = parameter.grad(); grad.defined()) {
      if (grad.requires_grad()) parameter.set_grad(grad.detach());
      parameter.grad().zero_();
    }
  }
}

std::span<ParamGroup> Optimizer::param_groups() {
  note_use();
  return groups_;
}

std::span<const ParamGroup> Optimizer::param_groups() const {
  note_use();
  return groups_;
}

void Optimizer::set_lr(double lr) {
  for (ParamGroup& group : groups_) group.set_lr(lr);
}

}  // namespace retape::optim
