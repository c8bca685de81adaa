#include "retape/diagnostics/dot.h"

#include <map>

#include "retape/autograd/history.h"
#include "retape/autograd/tape.h"
#include "retape/io/detail/utf8.h"

namespace retape {
namespace {

using autograd::Node;
using detail::Edge;

/// Graphviz reads entities in a label, and copies control characters into its SVG, where they are
/// not allowed. So those other than a line break become spaces, as do U+FFFE and U+FFFF.
std::string dot_string(std::string_view text) {
  std::string literal = "\"";
  for (const char letter : detail::as_utf8(text)) {
    switch (letter) {
      case '"': literal += "\\\""; break;
      case '\\': literal += "\\\\"; break;
      case '\n': literal += "\\n"; break;
      case '&': literal += "&amp;"; break;
      default: literal += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
    }
    if (literal.ends_with("\uFFFE") || literal.ends_with("\uFFFF")) {
      literal.replace(literal.size() - 3, 3, " ");
    }
  }
  return literal + '"';
}

std::string description(const detail::TensorType& type) {
  std::string text = brief(type.shape());
  if (type.dtype() != float32) text += fmt::format(" {}", brief(type.dtype()));
  if (!type.device().is_cpu()) text += fmt::format(" on {}", type.device());
  return text;
}

std::string box(const std::string& id, const std::string& label, const char* colour) {
  return fmt::format("  {} [label={}, fillcolor={}];\n", id, dot_string(label), colour);
}

}  // namespace

std::string to_dot(const std::vector<Tensor>& results, const std::vector<NamedTensor>& names) {
  std::map<const Node*, std::string> name_at;
  for (const auto& [name, tensor] : names) {
    if (tensor.defined()) name_at.try_emplace(detail::edge_of(tensor).node.get(), name + "\n");
  }

  std::string text =
      "digraph tape {\n  node [shape=box, style=filled, fontname=monospace];\n"
      "  edge [fontname=monospace, fontsize=10];\n";
  const std::vector<detail::Ref<Node>> nodes = detail::nodes_behind(results);
  std::map<const Node*, std::string> id_of;
  for (const auto& node : nodes) {
    const std::string& id = id_of[node.get()] = fmt::format("n{}", id_of.size());
    text += node->is_accumulator()
                ? box(id, name_at[node.get()] + description(node->outputs[0]), "lightblue")
                : box(id, name_at[node.get()] + std::string(node->name()), "white");
  }

  // Arrows from a leaf or to a result get no label, because those boxes already show the shape.
  const auto add_arrow = [&](const Edge& from, const std::string& to, bool to_result) {
    if (!from.node) return;
    const bool plain = to_result || from.node->is_accumulator();
    text +=
        fmt::format("  {} -> {} [label={}];\n", id_of[from.node.get()], to,
                    dot_string(plain ? "" : " " + description(from.node->outputs[from.output])));
  };
  for (const auto& node : nodes) {
    for (const Edge& edge : node->edges) add_arrow(edge, id_of[node.get()], false);
  }
  for (size_t k = 0; k < results.size(); ++k) {
    const std::string id = fmt::format("result{}", k);
    text += box(id, description(detail::TensorType(results[k])), "palegreen");
    add_arrow(detail::edge_of(results[k]), id, true);
  }
  return text + "}\n";
}

}  // namespace retape
