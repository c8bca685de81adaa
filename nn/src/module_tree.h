#pragma once

#include <cstdint>
#include <string>
#include <unordered_set>
#include <vector>

#include "retape/nn/module.h"

namespace retape::detail {

/// All that a module and its descendants list. What is listed twice is here twice.
class ModuleTree {
 public:
  struct Buffer {
    NamedTensor named;
    bool persistent;
  };

  struct Node {
    nn::Module* module;
    std::string name;  ///< within its parent
    std::string path;
    Extent extent;
    std::vector<int64_t> children = {};
    std::vector<NamedTensor> parameters = {};
    std::vector<Buffer> buffers = {};
  };

  /// All that is reached through Visitor::skip.
  struct Skipped {
    std::vector<Extent> extents;  ///< of the modules that are skipped by name
    std::vector<Tensor*> slots;
  };

  /// Throws if a module whose extent is known holds a layer that it does not mention.
  explicit ModuleTree(const nn::Module& root, Extent extent = {}, Cloning* in_progress = nullptr);

  std::vector<NamedTensor> parameters() const;
  std::vector<NamedTensor> buffers() const;
  /// The parameters, then the buffers.
  std::vector<NamedTensor> tensors() const;

  /// Each module comes before its descendants.
  std::vector<Node> nodes;
  /// The members that hold the parameters and buffers.
  std::vector<Tensor*> slots;
  Skipped skipped;
  /// The modules that are listed or skipped.
  std::unordered_set<const nn::Module*> modules;

 private:
  friend class nn::Visitor;

  void visit(Node node, const nn::Visitor* parent);
  void check_for_unlisted(const Node& node) const;

  Cloning* cloning_;
};

/// Names a module in a message: `Net`, or `"blocks.0" (Block)`.
std::string label_of(const ModuleTree::Node& node);

/// Ends a message about a member that is not listed.
inline constexpr const char* unlisted_advice =
    "so it would never be trained, saved or switched to eval; list it in members(), or leave it "
    "out on purpose with v.skip(...)";

/// Keeps the first name of each tensor.
std::vector<NamedTensor> without_ties(const std::vector<NamedTensor>& listed);

}  // namespace retape::detail
