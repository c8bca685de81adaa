#pragma once

#include <unordered_set>
#include <vector>

#include "retape/autograd/forward_ad.h"
#include "retape/autograd/history.h"
#include "retape/ops/interceptor.h"

namespace retape::transforms {

/// Finds work that is on the tape but that a dual level has not seen, such as another thread's.
class LostTangents final : public Interceptor {
 public:
  /// Keeps `x` if it has a history and no tangent.
  void note(const Tensor& x) {
    if (!x.defined() || !x.requires_grad() || x.is_leaf() || detail::has_tangent(x)) return;
    suspects_.push_back(detail::edge_of(x));
  }

  /// Whether any such tensor follows from one of `inputs`, and so should have had a tangent.
  bool follow_from(const std::vector<Tensor>& inputs) const {
    std::unordered_set<const autograd::Node*> seen;
    std::vector<const autograd::Node*> pending;
    const auto visit = [&](const detail::Edge& edge) {
      if (edge.node && seen.insert(edge.node.get()).second) pending.push_back(edge.node.get());
    };
    for (const detail::Edge& edge : suspects_) visit(edge);
    while (!pending.empty()) {
      const autograd::Node* node = pending.back();
      pending.pop_back();
      for (const detail::Edge& edge : node->edges) visit(edge);
    }
    bool is_reached = false;
    for (const Tensor& x : inputs) {
      is_reached = is_reached || seen.contains(detail::edge_of(x).node.get());
    }
    return is_reached;
  }

 private:
  TensorList forward(const OpCall& call) override {
    for (const Tensor& x : call.inputs) note(x);
    return call.run(call.inputs);
  }

  std::vector<detail::Edge> suspects_;
};

}  // namespace retape::transforms
