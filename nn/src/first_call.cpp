#include "retape/nn/detail/first_call.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "live_modules.h"
#include "module_tree.h"
#include "retape/autograd/grad_mode.h"
#include "retape/autograd/tape.h"
#include "retape/nn/detail/layer.h"
#include "retape/ops/interceptor.h"

namespace retape::detail {
namespace {

/// The leaf that requires grad which `input` is, or is a view of. Null if there is none.
TensorImpl* leaf_behind(const Tensor& input) {
  if (!input.defined()) return nullptr;
  const History& history = input.impl().history;
  TensorImpl* leaf = history.root ? history.root.get() : &input.impl();
  return leaf->history.owns_node && leaf->history.requires_grad ? leaf : nullptr;
}

bool holds_handle(Extent extent, const TensorImpl* tensor) {
  const std::string_view bytes(static_cast<const char*>(extent.start), extent.bytes);
  return bytes.find({reinterpret_cast<const char*>(&tensor), sizeof(void*)}) != bytes.npos;
}

}  // namespace

class [[gnu::visibility("hidden")]] FirstCall::Watch final : public Shared, Interceptor {
 public:
  Watch(const nn::Module& module, bool layers_only) : module_(module), layers_only_(layers_only) {
    exempt(ModuleTree(module));
    scope_.emplace(static_cast<Interceptor&>(*this));
    outer_watch_ = std::exchange(innermost, this);
  }
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() override { stop(); }

  static constinit thread_local Watch* innermost;

  void exempt(const void* object) { seen_.insert(object); }
  void exempt(const ModuleTree& tree) { seen_.merge(contents_of(tree)); }
  void exempt_unknown() { knows_arguments_ = false; }

  void exempt_everywhere(const nn::Module& layer) {
    for (Watch* watch = this; watch; watch = watch->outer_watch_) watch->exempt(&layer);
  }

  void note_use(const nn::Module& layer, bool reads_mode) {
    if (!seen_.contains(&layer)) {
      const ModuleTree tree(layer);
      if (reads_mode || !tree.slots.empty()) {
        // The layer is described now, since it may be a temporary that is gone by the end.
        seen_.insert(&layer);
        layers_.push_back({&layer, fmt::format("{}({})", type_name(layer), layer.extra_repr()),
                           last_op_, !tree.parameters().empty()});
      }
    }
    if (outer_watch_) outer_watch_->note_use(layer, reads_mode);
  }

  void finish() {
    stop();
    // The tree is built after the call, since the call may have created members.
    const ModuleTree tree(module_);
    std::unordered_set<const void*> mentioned = contents_of(tree);
    // A child may use whatever an enclosing module lists, since that is trained anyway.
    for (const Watch* outer = outer_watch_; outer; outer = outer->outer_watch_) {
      const ModuleTree around(outer->module_);
      if (around.modules.contains(&module_)) mentioned.merge(contents_of(around));
    }
    for (const auto& [layer, description, op_before, has_parameters] : layers_) {
      if (mentioned.contains(layer) || !knows_arguments_) continue;
      RETAPE_CHECK(live_modules_in({layer, 1}).empty(), ValueError,
                   "members: {} does not list the {} that its forward calls {}, {}",
                   type_name(module_), description,
                   op_before ? fmt::format("after {}", op_before) : "first", advice());
      RETAPE_CHECK(!has_parameters, ValueError,
                   "members: {} makes a {} anew in each call, so it would never be trained; make "
                   "it a member, and list it",
                   type_name(module_), description);
    }
    for (const auto& [leaf, op] : leaves_) {
      const auto holds_it = [&impl = leaf.impl()](const auto& node) {
        return holds_handle(node.extent, &impl);
      };
      if (mentioned.contains(&leaf.impl())) continue;
      RETAPE_CHECK(
          !knows_arguments_ && std::ranges::none_of(tree.nodes, holds_it), ValueError,
          "members: {} does not list the parameter of shape {} that its forward gives to {}, {}",
          type_name(module_), leaf.shape(), op, advice());
    }
    if (module_.checked_ < level_) module_.checked_ = level_;
  }

  static nn::Module::Checked level_now() {
    return is_grad_enabled() ? nn::Module::Checked::recorded : nn::Module::Checked::unrecorded;
  }

 private:
  struct UsedLayer {
    const void* address;
    std::string description;
    const char* op_before;
    bool has_parameters;
  };

  struct UsedLeaf {
    Tensor tensor;
    const char* op;
  };

  static std::unordered_set<const void*> contents_of(const ModuleTree& tree) {
    std::unordered_set<const void*> contents(tree.modules.begin(), tree.modules.end());
    for (const auto* slots : {&tree.slots, &tree.skipped.slots}) {
      for (const Tensor* slot : *slots) contents.insert({&slot->impl(), leaf_behind(*slot)});
    }
    return contents;
  }

  TensorList forward(const OpCall& call) override {
    // No gradient leads from detach or zeros_like to their input.
    if (call.op.gives_constants) return call.run(call.inputs);
    last_op_ = call.op.name;
    for (const Tensor& input : call.inputs) {
      TensorImpl* leaf = layers_only_ ? nullptr : leaf_behind(input);
      // A leaf that the call itself creates, to take a gradient by its input, is not a parameter.
      if (!leaf || leaf_number(*leaf) >= leaves_before_ || !seen_.insert(leaf).second) continue;
      leaves_.push_back({Tensor(Ref<TensorImpl>::share(leaf)), call.op.name});
    }
    return call.run(call.inputs);
  }

  std::string advice() const {
    if (layers_only_) {
      return "so it would never be trained, saved or switched to eval; make it an item, or put the "
             "Sequential in a Model that lists or skips that layer";
    }
    return fmt::format("{}{}", unlisted_advice,
                       module_.is_clone_ ? ". This is a clone, in which a reference, a lambda or a "
                                           "tensor that is not listed still leads to the original"
                                         : "");
  }

  void stop() {
    if (scope_) innermost = outer_watch_;
    scope_.reset();
  }

  const nn::Module& module_;
  bool layers_only_;
  /// Whether all arguments could be inspected. If not, any layer or tensor may have come from the
  /// caller, so only those stored within the module itself are reported.
  bool knows_arguments_ = true;
  nn::Module::Checked level_ = level_now();
  uint64_t leaves_before_ = leaves_made();
  const char* last_op_ = nullptr;
  std::unordered_set<const void*> seen_;
  std::vector<UsedLayer> layers_;
  std::vector<UsedLeaf> leaves_;
  std::optional<InterceptorScope> scope_;
  Watch* outer_watch_ = nullptr;
};

constinit thread_local FirstCall::Watch* FirstCall::Watch::innermost = nullptr;

FirstCall::FirstCall(const nn::Module& module, bool layers_only)
    : watch_(Ref<Shared>::adopt(new Watch(module, layers_only))) {}

bool FirstCall::is_due(const nn::Module& module) {
  module.note_use();
  const auto checked = module.checked_.load(std::memory_order_relaxed);
  return checked != nn::Module::Checked::recorded && checked < Watch::level_now();
}

void FirstCall::note_use(const nn::Module& layer, bool reads_mode) {
  layer.note_use();
  if (Watch* watch = Watch::innermost) watch->note_use(layer, reads_mode);
}

void FirstCall::note_stand_in(const nn::Module& copy) {
  if (Watch* watch = Watch::innermost) watch->exempt_everywhere(copy);
}

FirstCall::Watch& FirstCall::watch() const { return static_cast<Watch&>(*watch_); }

void FirstCall::exempt_one(const Tensor& argument) { watch().exempt(leaf_behind(argument)); }

void FirstCall::exempt_one(const nn::Module& argument) { watch().exempt(ModuleTree(argument)); }

void FirstCall::exempt_unknown() { watch().exempt_unknown(); }

void FirstCall::finish() { watch().finish(); }

Tensor Layer::operator()(const Tensor& input) const {
  FirstCall::note_use(*this, false);
  return forward(input);
}

Tensor Layer::forward(const Tensor& input) { return std::as_const(*this).forward(input); }

Tensor Layer::operator()(const Tensor& input) {
  FirstCall::note_use(*this, false);
  return forward(input);
}

}  // namespace retape::detail
