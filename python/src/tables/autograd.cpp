#include "forward_data.h"
#include "retape/autograd/node.h"
#include "table.h"

namespace retape::python {
namespace {

using autograd::Node;
using NodeRef = detail::Ref<Node>;

// retape.autograd.Node wraps a capsule that holds a reference to the node.
constexpr const char* capsule_name = "retape.Node";

nb::object hold(const Node* node) {
  if (!node) return nb::none();
  nb::capsule capsule(node, capsule_name,
                      [](void* held) noexcept { NodeRef::adopt(static_cast<Node*>(held)); });
  node->retain();
  return capsule;
}

const Node& held(nb::handle capsule) {
  void* node = PyCapsule_GetPointer(capsule.ptr(), capsule_name);
  if (!node) throw nb::python_error();
  return *static_cast<const Node*>(node);
}

void bind_nodes(const Table& table) {
  table.function("node_of(tensor)", [](In x) { return hold(x.grad_fn()); });
  table.function("node_name(node)", [](nb::handle node) {
    return std::string(held(node).is_accumulator() ? "" : held(node).name());
  });
  table.function("node_address(node)", [](nb::handle node) -> uint64_t {
    return reinterpret_cast<uintptr_t>(&held(node));
  });
  table.function("node_edges(node)", [](nb::handle node) -> nb::object {
    nb::list edges;
    for (const detail::Edge& edge : held(node).edges) {
      edges.append(nb::make_tuple(hold(edge.node.get()), edge.output));
    }
    return edges;
  });
}

Tensors grad(const Tensors& outputs, const Tensors& inputs, const std::vector<MaybeTensor>& seeds,
             MaybeBool retain_graph, bool create_graph, bool allow_unused, bool materialize_grads,
             bool is_grads_batched) {
  return autograd::grad(outputs, inputs,
                        {{seeds.begin(), seeds.end()},
                         retain_graph,
                         create_graph,
                         allow_unused,
                         materialize_grads,
                         is_grads_batched});
}

void backward(const Tensors& roots, const std::vector<MaybeTensor>& seeds, MaybeBool retain_graph,
              bool create_graph, const Tensors& inputs) {
  autograd::backward(roots, {seeds.begin(), seeds.end()}, {retain_graph, create_graph, inputs});
}

void bind_history(const Table& table) {
  table.property("requires_grad", &Tensor::requires_grad,
                 [](In x, bool value) { x.requires_grad_(value); });
  table.property("grad -> Tensor | Any", &Tensor::grad,
                 [](In x, const MaybeTensor& value) { x.set_grad(value); });
  table.property("data", ForwardData::get, ForwardData::set);
  table.property("is_leaf", &Tensor::is_leaf);
  table.property("retains_grad", &Tensor::retains_grad);
  table.method("retain_grad(self)", &Tensor::retain_grad);
  table.both("is_inference(input)", &Tensor::is_inference);
  table.method("requires_grad_(self, requires_grad=True)", &Tensor::requires_grad_);
  table.both("detach(input)", &Tensor::detach);
  table.both("detach_(input)", &Tensor::detach_);
}

}  // namespace

void bind_autograd(const Table& table) {
  bind_history(table.holding_gil());
  table.method("_backward(self, gradient, retain_graph, create_graph)",
               long_running([](In x, const MaybeTensor& gradient, MaybeBool retain, bool create) {
                 x.backward(gradient, {retain, create});
               }));
  table.function("is_grad_enabled()", is_grad_enabled);

  const Table autograd = table.submodule("_autograd");
  autograd.function("set_grad_enabled(mode)", set_grad_enabled);
  autograd.function(
      "grad(outputs, inputs, grad_outputs, retain_graph, create_graph, allow_unused, "
      "materialize_grads, is_grads_batched)",
      long_running(grad));
  autograd.function("backward(tensors, grad_tensors, retain_graph, create_graph, inputs)",
                    long_running(backward));
  bind_nodes(autograd.with_host_effect("looks at a grad_fn"));
}

}  // namespace retape::python
