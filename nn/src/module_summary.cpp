#include "module_tree.h"
#include "retape/nn/module_list.h"

namespace retape::nn {
namespace {

using detail::ModuleTree;
using detail::type_name;

std::string indented(std::string_view lines) {
  std::string text = "\n  ";
  for (const char letter : lines) {
    text += letter;
    if (letter == '\n') text += "  ";
  }
  return text;
}

std::string describe(const ModuleTree& tree, const ModuleTree::Node& node) {
  const std::string extra = node.module->extra_repr();
  if (node.children.empty() && extra.find('\n') == std::string::npos) {
    return fmt::format("{}({})", type_name(*node.module), extra);
  }
  std::vector<std::string> children;
  for (const int64_t child : node.children) children.push_back(describe(tree, tree.nodes[child]));

  const bool merges = dynamic_cast<const detail::AnyModuleList*>(node.module) != nullptr;
  std::string body = extra.empty() ? "" : indented(extra);
  for (size_t first = 0, end = 1; first < children.size(); first = end++) {
    while (merges && end < children.size() && children[end] == children[first]) ++end;
    const std::string label = end - first > 1
                                  ? fmt::format("({}-{}): {} x ", first, end - 1, end - first)
                                  : fmt::format("({}): ", tree.nodes[node.children[first]].name);
    body += indented(label + children[first]);
  }
  return fmt::format("{}({}\n)", type_name(*node.module), body);
}

std::string with_commas(int64_t count) {
  std::string digits = std::to_string(count);
  for (int64_t place = std::ssize(digits) - 3; place > 0; place -= 3) digits.insert(place, 1, ',');
  return digits;
}

}  // namespace

std::string to_string(const Module& module) {
  const ModuleTree tree(module);
  int64_t count = 0;
  int64_t frozen = 0;
  for (const auto& [name, tensor] : detail::without_ties(tree.parameters())) {
    count += tensor.numel();
    if (!tensor.requires_grad()) frozen += tensor.numel();
  }
  return fmt::format("{}\n{} parameter{}{}", describe(tree, tree.nodes[0]), with_commas(count),
                     count == 1 ? "" : "s",
                     frozen > 0 ? fmt::format(", {} frozen", with_commas(frozen)) : "");
}

}  // namespace retape::nn
