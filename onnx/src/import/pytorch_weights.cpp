#include "import/pytorch_weights.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <sstream>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "retape/io/detail/utf8.h"

namespace retape::onnx {
namespace {

using proto::Role;

/// How many times its own weights a model may grow by, when equal ones are separated.
constexpr int64_t most_growth = 64;

/// The initializers of a graph by name, to which copies can be added.
class Initializers {
 public:
  explicit Initializers(proto::Graph& graph) : graph_(graph) {
    for (const proto::Initializer& each : graph.initializers) {
      if (!each.values.defined()) continue;
      values_[each.name] = each.values;
      room_ += most_growth * each.values.numel();
    }
  }

  /// Undefined if there is none of that name.
  Tensor operator[](const std::string& name) const {
    const auto found = values_.find(name);
    return found == values_.end() ? Tensor() : found->second;
  }

  /// Returns whether there is now one of that name and shape.
  bool add(const std::string& name, const Tensor& values) {
    if (const Tensor older = (*this)[name]; older.defined()) return older.shape() == values.shape();
    if ((room_ -= values.numel()) < 0) return false;
    values_[name] = values.clone(MemoryFormat::contiguous);
    graph_.initializers.push_back({.name = name, .values = values_[name]});
    return true;
  }

  /// Lets a Transpose node give each value, in place of its initializer.
  void replace_by_transposes(const std::map<std::string, std::string>& sources) {
    std::erase_if(graph_.initializers,
                  [&](const auto& each) { return sources.contains(each.name); });
    std::erase_if(graph_.inputs, [&](const auto& each) { return sources.contains(each.name); });
    std::vector<proto::Node> nodes;
    for (const auto& [name, source] : sources) nodes.push_back({"Transpose", {source}, {name}});
    graph_.nodes.insert(graph_.nodes.begin(), nodes.begin(), nodes.end());
  }

 private:
  proto::Graph& graph_;
  std::unordered_map<std::string, Tensor> values_;
  int64_t room_ = 0;
};

/// The older exporter names each of equal weights by an Identity node. Of a tie it leaves no note,
/// but only a tied weight equals the transpose of another.
void restore_after_older_exporter(proto::Graph& graph) {
  Initializers initializers(graph);
  std::erase_if(graph.nodes, [&](const proto::Node& node) {
    if (node.op_type != "Identity" || node.inputs.size() != 1 || node.outputs.size() != 1)
      return false;
    const Tensor values = initializers[node.inputs[0]];
    return values.defined() && !initializers[node.outputs[0]].defined() &&
           initializers.add(node.outputs[0], values);
  });

  std::map<std::tuple<int64_t, int64_t, uint64_t>, const proto::Initializer*> named;
  std::map<std::string, std::string> sources;
  for (const bool is_transposed : {false, true}) {
    for (const proto::Initializer& each : graph.initializers) {
      if (!each.values.defined() || each.values.dim() != 2 || each.values.numel() < 2 ||
          each.name.starts_with("onnx::MatMul") != is_transposed) {
        continue;
      }
      const Tensor matrix = is_transposed ? each.values.t() : each.values;
      const auto first = matrix.select(0, 0).select(0, 0).item<double>();
      const std::tuple key = {matrix.size(0), matrix.size(1), std::bit_cast<uint64_t>(first)};
      if (!is_transposed) named.emplace(key, &each);
      const auto found = is_transposed && first != 0 ? named.find(key) : named.end();
      if (found != named.end() && found->second->values.dtype() == matrix.dtype() &&
          found->second->values.equal(matrix)) {
        sources[each.name] = found->second->name;
      }
    }
  }
  initializers.replace_by_transposes(sources);
}

/// The texts that follow `opening`, each up to the next of the characters `ends`.
std::vector<std::string> texts_after(std::string_view opening, std::string_view ends,
                                     std::string_view text) {
  std::vector<std::string> found;
  for (size_t at = text.find(opening); at != text.npos; at = text.find(opening, at + 1)) {
    const size_t start = at + opening.size();
    at = text.find_first_of(ends, start);
    if (at == text.npos) break;
    found.emplace_back(text.substr(start, at - start));
  }
  return found;
}

/// What the newer exporter notes in the metadata of the graph, its values and its nodes.
class ExportNotes {
 public:
  /// A line of the signature is like "p_fc_weight: PARAMETER target='fc.weight'".
  ExportNotes(proto::Graph& graph, const std::string& signature)
      : graph_(graph), initializers_(graph) {
    std::istringstream lines(signature);
    for (std::string line; std::getline(lines, line);) {
      const std::vector<std::string> target = texts_after(" target='", "'", line);
      if (target.empty()) continue;
      targets_[line.substr(0, line.find(':'))] = target[0];
      roles_[target[0]] = line.find(": PARAMETER") != line.npos ? Role::parameter
                          : line.find(": BUFFER") != line.npos  ? Role::buffer
                                                                : Role::constant;
      if (!initializers_[target[0]].defined()) missing_.insert(target[0]);
    }
    // The exporter computes some values ahead, such as the transpose of a weight.
    for (const proto::ValueInfo& value : graph.values) {
      const auto note = value.metadata.find("pkg.onnxscript.optimizer.folded_from");
      if (note == value.metadata.end()) continue;
      folded_[value.name] = texts_after("'", "'", note->second);
      for (const std::string& source : folded_[value.name]) missing_.erase(source);
    }
  }

  void restore() && {
    std::map<std::string, std::string> sources;
    for (proto::Node& node : graph_.nodes) {
      std::vector<std::string> taken;
      for (const std::string& argument : texts_after("%", ",)] ", node.origin)) {
        if (const auto found = targets_.find(argument); found != targets_.end())
          taken.push_back(found->second);
      }
      separate_inputs(node, taken);
      if (const std::string* weight = transposed_weight(node, taken))
        sources[node.inputs[1]] = *weight;
    }
    initializers_.replace_by_transposes(sources);
    for (proto::Initializer& each : graph_.initializers) each.role = role_of(each.name);
  }

 private:
  /// An input that the original op did not take stands for an equal one that it took, and that is
  /// missing from the file. They come in the same order.
  void separate_inputs(proto::Node& node, const std::vector<std::string>& taken) {
    std::unordered_map<std::string_view, int64_t> counts;
    std::deque<const std::string*> merged;
    for (const std::string& name : taken) {
      ++counts[name];
      if (missing_.contains(name)) merged.push_back(&name);
    }
    for (std::string& input : node.inputs) {
      const Tensor values = initializers_[input];
      if (merged.empty() || !values.defined() || !roles_.contains(input)) continue;
      if (const auto found = counts.find(input); found != counts.end() && found->second-- > 0)
        continue;
      if (initializers_.add(*merged.front(), values)) input = *merged.front();
      merged.pop_front();
    }
  }

  /// The weight of a linear layer whose transpose the node multiplies by, or null.
  const std::string* transposed_weight(const proto::Node& node,
                                       const std::vector<std::string>& taken) {
    if (node.op_type != "MatMul" || node.inputs.size() != 2 ||
        node.origin.find("aten.linear.") == std::string::npos) {
      return nullptr;
    }
    const Tensor values = initializers_[node.inputs[1]];
    const auto sources = folded_.find(node.inputs[1]);
    if (!values.defined() || values.dim() != 2 || sources == folded_.end() ||
        sources->second.size() != 1)
      return nullptr;
    const std::string& weight = sources->second[0];
    return std::ranges::count(taken, weight) > 0 && initializers_.add(weight, values.t()) ? &weight
                                                                                          : nullptr;
  }

  Role role_of(const std::string& name) const {
    if (const auto found = roles_.find(name); found != roles_.end()) return found->second;
    const auto sources = folded_.find(name);
    if (sources == folded_.end()) return Role::unknown;
    const auto is_parameter = [&](const std::string& source) {
      const auto found = roles_.find(source);
      return found != roles_.end() && found->second == Role::parameter;
    };
    return std::ranges::any_of(sources->second, is_parameter) ? Role::parameter : Role::constant;
  }

  proto::Graph& graph_;
  Initializers initializers_;
  std::unordered_map<std::string, std::string>
      targets_;  ///< names in the state dict, by placeholder
  std::unordered_map<std::string, Role> roles_;
  std::unordered_map<std::string, std::vector<std::string>> folded_;
  std::unordered_set<std::string> missing_;
};

}  // namespace

void restore_pytorch_weights(proto::Model& model) {
  const auto signature =
      model.graph.metadata.find("pkg.torch.export.ExportedProgram.graph_signature");
  model.marks_roles = signature != model.graph.metadata.end();
  if (model.marks_roles) {
    ExportNotes(model.graph, detail::as_utf8(signature->second)).restore();
  } else if (model.producer == "pytorch") {
    restore_after_older_exporter(model.graph);
  }
}

}  // namespace retape::onnx
