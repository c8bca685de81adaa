#include "retape/nn/clone.h"

#include <map>
#include <typeinfo>
#include <unordered_map>
#include <unordered_set>

#include "module_tree.h"
#include "retape/core/make.h"
#include "retape/nn/detail/first_call.h"

namespace retape::detail {
namespace {

constinit thread_local Cloning* innermost = nullptr;
constinit thread_local const nn::Module* stood_in_for = nullptr;

/// Copies tensors so that handles and views which share elements still do.
class TensorCopies {
 public:
  explicit TensorCopies(const std::vector<Tensor*>& slots) {
    for (const Tensor* slot : slots) {
      if (copies_.try_emplace(&slot->impl()).second) ++storages_[slot->impl().storage.get()].users;
    }
  }

  Tensor of(const Tensor& original) {
    Tensor& copy = copies_[&original.impl()];
    if (!copy.defined()) copy = elements_of(original).requires_grad_(original.requires_grad());
    return copy;
  }

 private:
  struct SharedStorage {
    int64_t users = 0;
    Tensor bytes;
  };

  Tensor elements_of(const Tensor& original) {
    const Ref<Storage>& storage = original.impl().storage;
    auto& [users, bytes] = storages_[storage.get()];
    if (users == 1) return original.detach().clone();
    if (!bytes.defined()) bytes = make_over(storage, uint8, storage->bytes(), 1, 0).clone();
    return make_over(bytes.impl().storage, original.dtype(), original.shape(), original.stride(),
                     original.storage_offset());
  }

  std::unordered_map<const TensorImpl*, Tensor> copies_;
  std::unordered_map<const Storage*, SharedStorage> storages_;
};

}  // namespace

struct Cloning::State final : Shared {
  const nn::Module* root = nullptr;
  /// The addresses of the original's modules, tensor members and pointers.
  std::unordered_set<const void*> of_original;
  std::unordered_set<const Tensor*> listed_slots;
  std::unordered_map<const nn::Module*, nn::Module*> copies;
  std::map<std::pair<const void*, const void*>, const void*> owners;

  static State& of(const Cloning& cloning) { return static_cast<State&>(*cloning.state_); }
};

Cloning::Cloning(const nn::Module& original)
    : state_(Ref<Shared>::adopt(new State)), outer_(innermost) {
  const ModuleTree tree(original, {}, this);
  for (const auto& [name, tensor] : tree.tensors()) {
    RETAPE_CHECK(tensor.is_leaf(), AutogradError,
                 R"(clone: "{}" is the result of a recorded op; detach it first)", name);
  }
  State& state = State::of(*this);
  state.of_original.insert(tree.modules.begin(), tree.modules.end());
  state.of_original.insert(tree.slots.begin(), tree.slots.end());
  state.of_original.insert(tree.skipped.slots.begin(), tree.skipped.slots.end());
  state.listed_slots.insert(tree.slots.begin(), tree.slots.end());
  state.root = &original;
  innermost = this;
}

Cloning::~Cloning() { innermost = outer_; }

Cloning& Cloning::current(const nn::Module& module) {
  RETAPE_CHECK(
      innermost, ValueError,
      "a copy of this {} would share its weights with the original; use clone() for weights "
      "of its own, std::move to hand it over, or a reference",
      type_name(module));
  return *innermost;
}

void Cloning::note_copy(const nn::Module& original, nn::Module& copy) {
  State::of(*this).copies[&original] = &copy;
}

// The walk over the original comes first, and only notes its pointers, so that one which the copy
// reaches through a reference is never changed.
bool Cloning::needs_redirection(const void* pointer, const nn::Module& target) {
  State& state = State::of(*this);
  if (!state.root) state.of_original.insert(pointer);
  return !state.of_original.contains(pointer) && state.of_original.contains(&target);
}

nn::Module* Cloning::copy_of(const nn::Module& original) const {
  const auto& copies = State::of(*this).copies;
  const auto found = copies.find(&original);
  return found == copies.end() ? nullptr : found->second;
}

const void* Cloning::find_owner(const nn::Module& original, const void* type) const {
  const auto& owners = State::of(*this).owners;
  const auto found = owners.find({&original, type});
  return found == owners.end() ? nullptr : found->second;
}

void Cloning::set_owner(const nn::Module& original, const void* type, const void* owner) {
  State::of(*this).owners[{&original, type}] = owner;
}

void Cloning::finish(nn::Module& copy) {
  const State& state = State::of(*this);
  const ModuleTree tree(copy, {}, this);
  for (const auto& [original, made] : state.copies) {
    if (!tree.modules.contains(made) || !state.of_original.contains(original)) continue;
    RETAPE_CHECK(
        typeid(*original) == typeid(*made), ValueError,
        "clone: a {0} would be copied as only its base {1}; hold it as a {0}, and pass that "
        "to rt::nn::clone",
        type_name(*original), type_name(*made));
  }
  const auto is_shared = [&](const void* member) { return state.of_original.contains(member); };
  constexpr const char* shared =
      "clone: {} is held by a pointer or reference, so the clone would share it; hold it by value "
      "or in a shared_ptr of its own type, or skip it";
  for (const ModuleTree::Node& node : tree.nodes) {
    RETAPE_CHECK(!is_shared(node.module), ValueError, shared, label_of(node));
  }
  std::vector<Tensor*> slots = tree.slots;
  for (const Tensor* slot : slots) {
    RETAPE_CHECK(!is_shared(slot), ValueError, shared, "a tensor of shape " + brief(slot->shape()));
  }
  for (Tensor* slot : tree.skipped.slots) {
    RETAPE_CHECK(!state.listed_slots.contains(slot), ValueError,
                 "clone: a skipped reference leads to the original's tensor of shape {}, which the "
                 "clone would then train; hold its module by a pointer",
                 slot->shape());
    if (!is_shared(slot) && slot->is_leaf()) slots.push_back(slot);
  }

  TensorCopies copies(slots);
  // All copies are made before any is stored, since a member that is listed twice would otherwise
  // be copied from its own copy.
  std::vector<Tensor> made;
  for (const Tensor* slot : slots) made.push_back(copies.of(*slot));
  for (size_t i = 0; i < slots.size(); ++i) *slots[i] = made[i];
}

ClonableModule::ClonableModule(const ClonableModule& other)
    : Module() {  // NOLINT(bugprone-copy-constructor-init)
  if (&other == stood_in_for) {
    FirstCall::note_stand_in(*this);
  } else {
    Cloning::current(other).note_copy(other, *this);
  }
  training_ = other.training_;
  is_clone_ = true;
}

StandingIn::StandingIn(const nn::Module& layer) { stood_in_for = &layer; }

StandingIn::~StandingIn() { stood_in_for = nullptr; }

}  // namespace retape::detail
