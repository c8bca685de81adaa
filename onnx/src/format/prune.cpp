#include "format/prune.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

namespace retape::onnx {
namespace {

using Names = std::unordered_set<std::string>;

void add_what_it_reads(const proto::Node& node, Names& names) {
  for (const std::string& input : node.inputs) {
    if (!input.empty()) names.insert(input);
  }
  for (const auto& [key, attribute] : node.attributes) {
    const auto* graph = std::get_if<std::shared_ptr<const proto::Graph>>(&attribute);
    if (!graph) continue;
    for (const proto::Node& inner : (*graph)->nodes) add_what_it_reads(inner, names);
    for (const proto::ValueInfo& output : (*graph)->outputs) names.insert(output.name);
  }
}

}  // namespace

void prune(proto::Graph& graph, bool drops_inputs) {
  Names needed;
  for (const proto::ValueInfo& output : graph.outputs) needed.insert(output.name);
  const auto is_needed = [&](const std::string& name) { return needed.contains(name); };
  std::vector<proto::Node> kept;
  for (proto::Node& node : std::views::reverse(graph.nodes)) {
    if (std::ranges::none_of(node.outputs, is_needed)) continue;
    add_what_it_reads(node, needed);
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  graph.nodes = std::move(kept);

  Names stored;
  for (const proto::Initializer& initializer : graph.initializers) stored.insert(initializer.name);
  std::erase_if(graph.inputs, [&](const proto::ValueInfo& input) {
    return stored.contains(input.name) || (drops_inputs && !is_needed(input.name));
  });
  std::erase_if(graph.initializers, [&](const auto& each) { return !is_needed(each.name); });
}

}  // namespace retape::onnx
