#include "retape/autograd/engine.h"

#include "backward_pass.h"
#include "retape/autograd/grad_mode.h"
#include "retape/autograd/history.h"
#include "retape/autograd/tape.h"
#include "retape/autograd/thread_state.h"
#include "retape/core/make.h"

namespace retape {
namespace {

using detail::BackwardPass;
using detail::Edge;

Tensor seed_for(std::string_view op, const Tensor& root, const Tensor& given) {
  if (!given.defined()) {
    RETAPE_CHECK(root.numel() == 1 && !root.is_complex(), AutogradError,
                 "{}: without a gradient to start from, the tensor must be one real number, but it "
                 "is {} of shape {}, from {}; reduce it, or pass a gradient",
                 op, root.dtype(), root.shape(), root.is_leaf() ? "no op" : root.grad_fn()->name());
    return root.new_ones(root.shape());
  }
  RETAPE_CHECK(given.shape() == root.shape(), ShapeError,
               "{}: the gradient has shape {}, but the tensor has shape {}", op, given.shape(),
               root.shape());
  RETAPE_CHECK(given.is_complex() == root.is_complex(), DTypeError,
               "{}: the gradient is {}, but the tensor is {}", op, given.dtype(), root.dtype());
  RETAPE_CHECK(given.device() == root.device(), DeviceError,
               "{}: the gradient is on {}, but the tensor is on {}", op, given.device(),
               root.device());
  return given;
}

/// The edges that a backward pass starts from, and the gradient that each is given.
struct BackwardRoots {
  BackwardRoots(std::string_view op, std::span<const Tensor> roots, std::span<const Tensor> given) {
    RETAPE_CHECK(given.empty() || given.size() == roots.size(), ValueError,
                 "{}: got {} gradients for {} outputs", op, given.size(), roots.size());
    for (size_t i = 0; i < roots.size(); ++i) {
      RETAPE_CHECK(roots[i].requires_grad(), AutogradError,
                   "{}: the tensor has no history: nothing it was computed from requires grad, or "
                   "it was computed under NoGrad",
                   op);
      edges.push_back(detail::edge_of(roots[i]));
      seeds.push_back(seed_for(op, roots[i], given.empty() ? Tensor() : given[i]));
    }
  }

  detail::SmallVector<Edge, 1> edges;
  detail::SmallVector<Tensor, 1> seeds;
};

std::vector<Edge> edges_of(std::string_view op, const std::vector<Tensor>& inputs) {
  std::vector<Edge> edges;
  for (const Tensor& input : inputs) {
    RETAPE_CHECK(input.requires_grad(), AutogradError, "{}: input {} does not require grad", op,
                 edges.size());
    const Edge& edge = edges.emplace_back(detail::edge_of(input));
    edge.node->check_grad_is_whole(op, edge.output);
  }
  return edges;
}

using FinalCalls = std::vector<std::pair<const void*, Callback<void()>>>;

constinit thread_local FinalCalls* final_calls = nullptr;

void accumulate(std::span<const Tensor> roots, std::span<const Tensor> gradients,
                const BackwardOptions& options) {
  const BackwardRoots start("backward", roots, gradients);
  const std::vector<Edge> targets = edges_of("backward", options.inputs);
  for (const Tensor& input : options.inputs) input.retain_grad();

  const GradMode mode(options.create_graph);
  BackwardPass pass(start.edges);
  if (!targets.empty()) pass.accumulate_only(targets);
  FinalCalls own;
  {
    const detail::Override<FinalCalls*> outermost(final_calls, final_calls ? final_calls : &own);
    pass.run(start.seeds, options.retain_graph.value_or(options.create_graph));
  }
  for (const auto& [key, then] : own) then();
}

}  // namespace

void detail::after_backward(const void* key, Callback<void()> then) {
  RETAPE_CHECK(final_calls, AutogradError, "no backward is running on this thread");
  for (const auto& call : *final_calls) {
    if (call.first == key) return;
  }
  final_calls->emplace_back(key, std::move(then));
}

void Tensor::backward() const { backward(Tensor(), {}); }

void Tensor::backward(const BackwardOptions& options) const { backward(Tensor(), options); }

void Tensor::backward(const Tensor& gradient) const { backward(gradient, {}); }

void Tensor::backward(const Tensor& gradient, const BackwardOptions& options) const {
  accumulate({this, 1}, {&gradient, 1}, options);
}

void autograd::backward(const std::vector<Tensor>& tensors, const std::vector<Tensor>& grad_tensors,
                        const BackwardOptions& options) {
  accumulate(tensors, grad_tensors, options);
}

std::vector<Tensor> detail::grads_within(std::span<const Tensor> outputs,
                                         std::span<const Tensor> seeds,
                                         std::span<const Edge> inputs,
                                         const WithinOptions& options) {
  const BackwardRoots start("backward", outputs, seeds);
  const GradMode mode(options.create_graph);
  BackwardPass pass(start.edges, inputs);
  pass.capture_only(inputs.first(inputs.size() - options.unwanted));
  return pass.run(start.seeds, options.retain_graph);
}

std::vector<Tensor> autograd::grad(const std::vector<Tensor>& outputs,
                                   const std::vector<Tensor>& inputs, const GradOptions& options) {
  if (options.is_grads_batched) return detail::batched_grads(outputs, inputs, options);
  const BackwardRoots start("grad", outputs, options.grad_outputs);
  const std::vector<Edge> targets = edges_of("grad", inputs);

  const GradMode mode(options.create_graph);
  BackwardPass pass(start.edges);
  pass.capture_only(targets);
  std::vector<Tensor> grads =
      pass.run(start.seeds, options.retain_graph.value_or(options.create_graph));
  for (size_t i = 0; i < grads.size(); ++i) {
    if (grads[i].defined()) continue;
    if (options.materialize_grads) {
      grads[i] = inputs[i].new_zeros(inputs[i].shape(), {.requires_grad = options.create_graph});
    }
    RETAPE_CHECK(options.allow_unused || options.materialize_grads, AutogradError,
                 "grad: the outputs do not depend on input {}; if that is intended, pass "
                 "{{.allow_unused = true}}",
                 i);
  }
  return grads;
}

}  // namespace retape
