#include "module_tree.h"

#include <algorithm>

#include "live_modules.h"

namespace retape {
namespace detail {
namespace {

uintptr_t address(const void* object) { return reinterpret_cast<uintptr_t>(object); }

bool holds(Extent extent, const void* object) {
  return address(object) - address(extent.start) < extent.bytes;
}

}  // namespace

ModuleTree::ModuleTree(const nn::Module& root, Extent extent, Cloning* in_progress)
    : cloning_(in_progress) {
  // members() only lists; it is not const so that one function serves reading and changing.
  visit({const_cast<nn::Module*>(&root), "", "", extent}, nullptr);
  // Children are checked first, so that an error names the innermost module that holds the layer.
  std::for_each(nodes.rbegin(), nodes.rend(), [&](const Node& node) { check_for_unlisted(node); });
}

void ModuleTree::visit(Node node, const nn::Visitor* parent) {
  nn::Module& module = *node.module;
  if (const Extent own = module.extent(); own.bytes > node.extent.bytes) node.extent = own;
  if (parent) module.has_parent_.store(true, std::memory_order_relaxed);
  modules.insert(&module);
  nodes.push_back(std::move(node));
  nn::Visitor visitor(*this, std::ssize(nodes) - 1, parent);
  module.members(visitor);

  std::ranges::sort(visitor.names_);
  const auto twice = std::ranges::adjacent_find(visitor.names_);
  RETAPE_CHECK(twice == visitor.names_.end(), ValueError, R"(members: two members are named "{}")",
               visitor.path_of(*twice));
}

void ModuleTree::check_for_unlisted(const Node& node) const {
  for (const nn::Module* layer : live_modules_in(node.extent)) {
    const auto holds_layer = [&](Extent extent) { return holds(extent, layer); };
    if (modules.contains(layer) || std::ranges::any_of(skipped.extents, holds_layer)) continue;

    const auto precedes = [&](const void* other) {
      return holds(node.extent, other) && address(other) < address(layer);
    };
    int64_t position = 1 + std::ranges::count_if(skipped.extents, precedes, &Extent::start);
    const Node* previous = nullptr;
    for (const int64_t child : node.children) {
      if (!precedes(nodes[child].module)) continue;
      ++position;
      if (!previous || address(previous->module) < address(nodes[child].module)) {
        previous = &nodes[child];
      }
    }
    fail<ValueError>("members: {} does not list the {} that is declared as its layer {}{}, {}",
                     label_of(node), type_name(*layer), position,
                     previous ? " (after \"" + previous->name + "\")" : "", unlisted_advice);
  }
}

void check_members(const nn::Module& module, Extent extent) {
  const ModuleTree tree(module, extent);
}

std::string label_of(const ModuleTree::Node& node) {
  const std::string type = type_name(*node.module);
  return node.path.empty() ? type : fmt::format("\"{}\" ({})", node.path, type);
}

std::vector<NamedTensor> ModuleTree::parameters() const {
  std::vector<NamedTensor> all;
  for (const Node& node : nodes) {
    all.insert(all.end(), node.parameters.begin(), node.parameters.end());
  }
  return all;
}

std::vector<NamedTensor> ModuleTree::buffers() const {
  std::vector<NamedTensor> all;
  for (const Node& node : nodes) {
    for (const Buffer& buffer : node.buffers) all.push_back(buffer.named);
  }
  return all;
}

std::vector<NamedTensor> ModuleTree::tensors() const {
  std::vector<NamedTensor> all = parameters();
  for (NamedTensor& buffer : buffers()) all.push_back(std::move(buffer));
  return all;
}

std::vector<NamedTensor> without_ties(const std::vector<NamedTensor>& listed) {
  std::unordered_set<const void*> seen;
  std::vector<NamedTensor> distinct;
  for (const NamedTensor& entry : listed) {
    if (seen.insert(&entry.tensor.impl()).second) distinct.push_back(entry);
  }
  return distinct;
}

}  // namespace detail

namespace nn {

std::string Visitor::claim(std::string_view name) {
  RETAPE_CHECK(!name.empty() && name.find('.') == std::string_view::npos, ValueError,
               R"(members: a name cannot be empty or hold a dot, got "{}")", name);
  return names_.emplace_back(name);
}

std::string Visitor::path_of(const std::string& name) const {
  return parent_ ? tree_->nodes[node_].path + '.' + name : name;
}

void Visitor::operator()(std::string_view name, Module& child) {
  watch_ ? watch(child) : add_module(claim(name), child, {});
}

void Visitor::add_module(const std::string& name, Module& child, detail::Extent extent) {
  if (node_ == skipped) {
    // A child may skip its own parent. That is known already, and must still be checked.
    if (!tree_->modules.insert(&child).second) return;
    if (parent_->node_ != skipped) tree_->skipped.extents.push_back(extent);
    Visitor inner(*tree_, skipped, this);
    child.members(inner);
    return;
  }
  std::string path = path_of(name);
  for (const Visitor* outer = this; outer; outer = outer->parent_) {
    RETAPE_CHECK(tree_->nodes[outer->node_].module != &child, ValueError,
                 R"(members: "{}" is a module that contains itself)", path);
  }
  tree_->nodes[node_].children.push_back(std::ssize(tree_->nodes));
  tree_->visit({&child, name, std::move(path), extent}, this);
}

void Visitor::add_parameter(const std::string& name, Tensor& parameter) {
  if (!parameter.defined()) return;
  (node_ == skipped ? tree_->skipped.slots : tree_->slots).push_back(&parameter);
  if (node_ != skipped) tree_->nodes[node_].parameters.push_back({path_of(name), parameter});
}

void Visitor::buffer(std::string_view name, Tensor& buffer, const BufferOptions& options) {
  if (watch_) return watch(buffer);
  const std::string own = claim(name);
  if (!buffer.defined()) return;
  (node_ == skipped ? tree_->skipped.slots : tree_->slots).push_back(&buffer);
  if (node_ == skipped) return;
  tree_->nodes[node_].buffers.push_back({{path_of(own), buffer}, options.persistent});
}

detail::Cloning* Visitor::cloning_in_progress() const { return tree_->cloning_; }

}  // namespace nn
}  // namespace retape
