#include "import/roles.h"

#include <algorithm>
#include <unordered_set>

namespace retape::onnx {
namespace {

using proto::Role;

/// A constant on the host is copied at each use, so a larger one becomes a buffer.
constexpr int64_t largest_constant = 64;
constexpr int64_t most_name_parts = 32;

bool is_from_older_pytorch(const proto::Model& model) {
  return model.producer == "pytorch" && !model.marks_roles;
}

/// The older exporter's own names are like "onnx::MatMul_7" and "/fc/Add_output_0".
bool is_from_state_dict(const std::string& name) {
  return name.find_first_of(":/") == std::string::npos;
}

bool looks_trained(const Stored& stored, const proto::Model& model) {
  const Tensor& values = stored.values;
  if (stored.uses.on_host || stored.uses.as_statistic) return false;
  if (stored.uses.as_weight && values.dim() > 0) return true;
  if (model.marks_roles) return false;
  const bool is_named = is_from_older_pytorch(model) && is_from_state_dict(stored.name);
  if (!is_named && stored.uses.to_normalize) return false;
  // An infinity marks a mask.
  return (is_named || values.numel() > 1) && values.isfinite().all().item<bool>();
}

}  // namespace

Role role_of(const Stored& stored, const proto::Model& model) {
  const bool is_unknown = stored.role == Role::unknown;
  if (stored.role == Role::parameter ||
      (is_unknown && stored.values.is_floating_point() && looks_trained(stored, model))) {
    return stored.values.is_floating_point() ? Role::parameter : Role::buffer;
  }
  if (stored.role == Role::buffer || (is_unknown && stored.uses.as_statistic)) return Role::buffer;
  const bool stays = stored.uses.on_host || stored.values.numel() <= largest_constant;
  return stays ? Role::constant : Role::buffer;
}

void make_names_fit(std::vector<detail::OnnxWeight>& weights) {
  const auto is_path = [](const std::string& name) {
    return name.front() != '.' && name.back() != '.' && name.find("..") == std::string::npos &&
           std::ranges::count(name, '.') < most_name_parts;
  };
  std::unordered_set<std::string> taken;
  for (const detail::OnnxWeight& weight : weights) {
    const std::string& name = weight.name;
    if (!is_path(name)) continue;
    for (size_t dot = name.find('.'); dot != std::string::npos; dot = name.find('.', dot + 1)) {
      taken.insert(name.substr(0, dot));
    }
  }
  std::vector<std::string*> misfits;
  for (detail::OnnxWeight& weight : weights) {
    if (!is_path(weight.name) || !taken.insert(weight.name).second) misfits.push_back(&weight.name);
  }
  int64_t count = 0;
  for (std::string* name : misfits) {
    std::ranges::replace(*name, '.', '_');
    const std::string stem = *name;
    while (!taken.insert(*name).second) *name = fmt::format("{}_{}", stem, ++count);
  }
}

}  // namespace retape::onnx
