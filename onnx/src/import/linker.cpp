#include "import/linker.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "import/operator.h"

namespace retape::onnx {
namespace {

Tensor value_of_constant(Node& node) {
  const TensorOptions floats = {.dtype = float32, .device = Device()};
  if (node.has("value_int")) return Call::host_value(node.integer("value_int"), true).tensor;
  if (node.has("value_ints")) return Call::host_value(node.integers("value_ints"), false).tensor;
  if (node.has("value_float")) return tensor(node.real("value_float"), floats);
  if (node.has("value_floats")) return tensor(node.reals("value_floats"), floats);
  if (!node.has("value")) node.check_all_were_asked_for();
  return node.tensor("value");
}

class Linker {
 public:
  Linker(const proto::Model& model, const detail::Source& source)
      : model_(model), source_(source) {}

  Linked link() && {
    linked_.main = link_graph(model_.graph);
    check_interface(*linked_.main);
    if (!unsupported_.empty()) reject_as_unsupported();
    mark_what_serves_host();
    for (Stored& stored : linked_.stored) stored.uses = slots_[stored.slot].uses;
    linked_.slot_count = static_cast<int>(slots_.size());
    return std::move(linked_);
  }

 private:
  /// A step, with the slots from which it computes.
  struct Producer {
    Block* block;
    size_t position;
    const proto::Node* node;
    Traits traits;
    std::vector<int> sources = {};
  };

  struct Slot {
    int producer = absent;
    Uses uses = {};
    std::string_view maker = {};
    int last_step = absent;  ///< in its own block
  };

  /// A graph that is being linked.
  struct Scope {
    std::unordered_map<std::string, int> slots;
    int step = 0;
  };

  int define(const std::string& name, int producer = absent) {
    if (name.empty()) return absent;
    const auto slot = static_cast<int>(slots_.size());
    if (!scopes_.back().slots.emplace(name, slot).second) {
      source_.reject(R"(two of its values are named "{}")", name);
    }
    slots_.push_back({.producer = producer});
    return slot;
  }

  int use(const std::string& name) {
    for (const Scope& scope : std::views::reverse(scopes_)) {
      const auto found = scope.slots.find(name);
      if (found == scope.slots.end()) continue;
      slots_[found->second].last_step = scope.step;
      return found->second;
    }
    source_.reject(R"(it uses the value "{}" before any node has made it)", name);
  }

  void store(proto::Initializer tensor, bool is_initializer) {
    if (tensor.name.empty()) source_.reject("one of its tensors has no name");
    const int slot = define(tensor.name);
    linked_.stored.push_back({std::move(tensor), slot, is_initializer});
  }

  std::shared_ptr<Block> link_graph(const proto::Graph& graph) {
    const std::shared_ptr<Block> block = blocks_.emplace_back(std::make_shared<Block>());
    scopes_.emplace_back();
    for (const proto::Initializer& initializer : graph.initializers) {
      if (!initializer.values.defined()) ++unsupported_["tensors of " + name_of(initializer.type)];
      store(initializer, true);
    }
    for (const proto::ValueInfo& input : graph.inputs) {
      if (input.name.empty()) source_.reject("one of its inputs has no name");
      block->inputs.push_back(define(input.name));
    }
    std::vector<int> made = block->inputs;
    for (const proto::Node& node : graph.nodes) {
      scopes_.back().step = static_cast<int>(block->steps.size());
      if (Operators::name_of(node) == "Constant" && node.outputs.size() == 1) {
        link_constant(node);
        continue;
      }
      link_node(node, *block);
      made.insert(made.end(), block->steps.back().outputs.begin(),
                  block->steps.back().outputs.end());
    }
    for (const proto::ValueInfo& output : graph.outputs) block->outputs.push_back(use(output.name));

    const std::unordered_set<int> outputs(block->outputs.begin(), block->outputs.end());
    for (const int slot : made) {
      if (slot == absent) continue;
      if (outputs.contains(slot)) {
        block->own_outputs.push_back(slot);
      } else if (slots_[slot].last_step != absent) {
        block->steps[slots_[slot].last_step].last_uses.push_back(slot);
      }
    }
    scopes_.pop_back();
    return block;
  }

  void link_constant(const proto::Node& given) {
    proto::Initializer constant = {.name = given.outputs[0], .role = proto::Role::constant};
    const Node::Blocks none;
    Node node(given, model_.opset, none, "");
    try {
      constant.values = value_of_constant(node);
    } catch (const Unsupported& reason) {
      ++unsupported_["Constant " + reason.what];
    }
    store(std::move(constant), false);
  }

  void link_node(const proto::Node& given, Block& block) {
    const std::string type = Operators::name_of(given);
    const Operator* found = Operators::table().find(given);
    const auto producer = static_cast<int>(producers_.size());
    producers_.push_back({&block, block.steps.size(), &given, found ? found->traits : Traits()});

    const std::string& name =
        given.name.empty() && !given.outputs.empty() ? given.outputs[0] : given.name;
    Step step = {.label = fmt::format(R"(onnx::Model: {} "{}")", type, name)};
    for (const std::string& input : given.inputs) {
      step.inputs.push_back(input.empty() ? absent : use(input));
    }
    note_uses(step, producers_[producer]);
    const std::string_view first_maker = maker_of(step.inputs.empty() ? absent : step.inputs[0]);
    Node::Blocks blocks;
    for (const auto& [key, attribute] : given.attributes) {
      const auto* graph = std::get_if<std::shared_ptr<const proto::Graph>>(&attribute);
      if (!graph) continue;
      const Block& inner = *(blocks[key] = link_graph(**graph));
      // A condition or a counter may come round through any of these.
      for (const int slot : inner.outputs) wanted_.push_back(slot);
      wanted_.insert(wanted_.end(), step.inputs.begin(), step.inputs.end());
      step.has_blocks = true;
    }
    for (const std::string& output : given.outputs) {
      step.outputs.push_back(define(output, producer));
      if (output.empty()) continue;
      slots_.back().last_step = scopes_.back().step;
      slots_.back().maker = type == "Cast" || type == "Transpose" ? first_maker : given.op_type;
    }
    try {
      if (!found) throw Unsupported{};
      Node node(given, model_.opset, blocks, first_maker);
      step.kernel = found->prepare(node);
      node.check_all_were_asked_for();
    } catch (const Unsupported& reason) {
      ++unsupported_[reason.what.empty() ? type : type + ' ' + reason.what];
    }
    block.steps.push_back(std::move(step));
  }

  /// The type of the node that makes a value, looking through a Cast or a Transpose.
  std::string_view maker_of(int slot) const { return slot == absent ? "" : slots_[slot].maker; }

  void note_uses(const Step& step, Producer& producer) {
    const Traits& traits = producer.traits;
    const std::string& type = producer.node->op_type;
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.inputs[i] == absent) continue;
      const std::string_view added_to =
          type == "Add" && step.inputs.size() == 2 ? maker_of(step.inputs[1 - i]) : "";
      const bool is_bias = added_to == "MatMul" || added_to == "Conv";
      Uses& uses = slots_[step.inputs[i]].uses;
      uses.as_weight |= is_bias || is_among(traits.weights, i);
      uses.as_statistic |= is_among(traits.statistics, i);
      uses.to_normalize |= i == 1 && (type == "Sub" || type == "Div");
      uses.on_host |= is_among(traits.on_host, i);
      if (is_among(traits.on_host, i)) wanted_.push_back(step.inputs[i]);
    }
    if (!traits.reads_only_shape) producer.sources = step.inputs;
  }

  /// Walks back from the inputs that are read on the host, as far as to a Shape.
  void mark_what_serves_host() {
    while (!wanted_.empty()) {
      const int slot = wanted_.back();
      wanted_.pop_back();
      if (slot == absent || slots_[slot].producer == absent) continue;
      Producer& producer = producers_[slots_[slot].producer];
      Step& step = producer.block->steps[producer.position];
      step.serves_host = !step.has_blocks && !producer.traits.never_on_host;
      for (const int source : std::exchange(producer.sources, {})) wanted_.push_back(source);
    }
  }

  void check_interface(const Block& main) {
    const auto check = [&](const proto::ValueInfo& info, const char* kind) {
      if (!info.is_tensor) {
        ++unsupported_[fmt::format(R"(the {} "{}", which is not a tensor)", kind, info.name)];
      } else if (info.type != proto::ElementType::undefined && !proto::dtype_of(info.type)) {
        ++unsupported_[fmt::format(R"(the {} "{}" of {})", kind, info.name, name_of(info.type))];
      }
    };
    for (const proto::ValueInfo& input : model_.graph.inputs) check(input, "input");
    for (size_t i = 0; i < main.outputs.size(); ++i) {
      if (maker_of(main.outputs[i]) != "ZipMap") check(model_.graph.outputs[i], "output");
    }
  }

  [[noreturn]] void reject_as_unsupported() const {
    std::string list;
    for (const auto& [what, count] : unsupported_) {
      list += "\n  " + what + (count > 1 ? fmt::format(" ({} times)", count) : "");
    }
    const char* advice =
        model_.has_functions ? "\nIt defines functions; expand them with onnx.inliner first."
        : model_.graph.outputs.size() > 1
            ? "\nIf the outputs that you need use none of this, name them in the option `outputs`."
            : "";
    source_.reject("retape does not support all that it needs:{}{}", list, advice);
  }

  const proto::Model& model_;
  const detail::Source& source_;
  Linked linked_;
  std::vector<Scope> scopes_;
  std::vector<Slot> slots_;
  std::vector<Producer> producers_;
  std::vector<std::shared_ptr<Block>> blocks_;
  std::vector<int> wanted_;  ///< slots that are best kept on the host
  std::map<std::string, int64_t> unsupported_;
};

}  // namespace

Linked link(const proto::Model& model, const detail::Source& source) {
  return Linker(model, source).link();
}

}  // namespace retape::onnx
