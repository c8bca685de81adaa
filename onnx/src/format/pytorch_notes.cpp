#include "format/pytorch_notes.h"

#include <algorithm>
#include <string_view>
#include <unordered_map>

namespace retape::onnx {
namespace {

/// The texts that follow `opening`, each up to the next single quote.
std::vector<std::string_view> quoted_after(std::string_view opening, std::string_view text) {
  std::vector<std::string_view> found;
  for (size_t at = text.find(opening); at != text.npos; at = text.find(opening, at + 1)) {
    const size_t start = at + opening.size();
    at = text.find('\'', start);
    if (at == text.npos) break;
    found.push_back(text.substr(start, at - start));
  }
  return found;
}

}  // namespace

bool take_roles_from_pytorch(proto::Graph& graph,
                             const std::map<std::string, std::string>& metadata,
                             const std::vector<proto::ValueInfo>& values) {
  using proto::Role;
  const auto signature = metadata.find("pkg.torch.export.ExportedProgram.graph_signature");
  if (signature == metadata.end()) return false;
  std::unordered_map<std::string_view, Role> roles;
  for (const auto& [opening, role] : {std::pair{": PARAMETER target='", Role::parameter},
                                      {": BUFFER target='", Role::buffer},
                                      {": CONSTANT_TENSOR target='", Role::constant}}) {
    for (const auto name : quoted_after(opening, signature->second)) roles.emplace(name, role);
  }
  // The exporter computes some values ahead, such as the transpose of a weight.
  for (const proto::ValueInfo& value : values) {
    const auto sources = value.metadata.find("pkg.onnxscript.optimizer.folded_from");
    if (sources == value.metadata.end()) continue;
    const bool is_trained = std::ranges::any_of(quoted_after("'", sources->second), [&](auto name) {
      const auto found = roles.find(name);
      return found != roles.end() && found->second == Role::parameter;
    });
    roles.emplace(value.name, is_trained ? Role::parameter : Role::constant);
  }
  for (proto::Initializer& initializer : graph.initializers) {
    const auto found = roles.find(initializer.name);
    if (found != roles.end()) initializer.role = found->second;
  }
  return true;
}

}  // namespace retape::onnx
