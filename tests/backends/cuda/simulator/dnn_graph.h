#pragma once

#include <map>
#include <memory>

#include "dnn.h"

namespace simulator {

/// What has been set on a descriptor of cuDNN's graph API.
struct Described {
  using Attribute = cudnnBackendAttributeName_t;

  cudnnBackendDescriptorType_t type;
  std::map<Attribute, std::vector<int64_t>> numbers = {};
  std::map<Attribute, std::vector<std::shared_ptr<const Described>>> links = {};
  bool is_final = false;

  int64_t number(Attribute name) const { return numbers.contains(name) ? numbers.at(name)[0] : 0; }
  const Described& link(Attribute name) const { return *links.at(name)[0]; }
};

/// Queues the operations of a graph, which run one by one and in full. `addresses` is by tensor id.
void enqueue_graph(cudaStream_t stream, const Described& graph,
                   const std::map<int64_t, void*>& addresses);

}  // namespace simulator
