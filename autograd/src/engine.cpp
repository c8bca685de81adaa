#include "retape/autograd/engine.h"

#include "backward_pass.h"
#include "retape/autograd/grad_mode.h"
#include "retape/autograd/history.h"
#include "retape/core/make.h"

namespace retape {
namespace {

detail::Edge root_edge(std::string_view op, const Tensor& root) {
  RETAPE_CHECK(root.requires_grad(), AutogradError,
               "{}: the tensor has no history: nothing it was computed from requires grad, or it "
               "was computed under NoGrad",
               op);
  return detail::edge_of(root);
}

Tensor seed_for(std::string_view op, const Tensor& root, const Tensor& given) {
  if (!given.defined()) {
    RETAPE_CHECK(root.numel() == 1 && !root.is_complex(), AutogradError,
                 "{}: without a gradient to start from, the tensor must be one real number, but it "
                 "is {} of shape {}; reduce it, or pass a gradient",
                 op, root.dtype(), root.shape());
    return detail::make_empty(root.shape(), root.dtype(), root.device()).fill_(1);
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

}  // namespace

void Tensor::backward(const BackwardOptions& options) const { backward(Tensor(), options); }

void Tensor::backward(const Tensor& gradient, const BackwardOptions& options) const {
  const detail::Edge root = root_edge("backward", *this);
  const Tensor seed = seed_for("backward", *this, gradient);
  const GradMode mode(options.create_graph);
  detail::BackwardPass({&root, 1})
      .run({&seed, 1}, options.retain_graph.value_or(options.create_graph));
}

std::vector<Tensor> autograd::grad(const std::vector<Tensor>& outputs,
                                   const std::vector<Tensor>& inputs, const GradOptions& options) {
  const std::vector<Tensor>& given = options.grad_outputs;
  RETAPE_CHECK(given.empty() || given.size() == outputs.size(), ValueError,
               "grad: got {} grad_outputs for {} outputs", given.size(), outputs.size());
  std::vector<detail::Edge> roots;
  std::vector<Tensor> seeds;
  for (size_t i = 0; i < outputs.size(); ++i) {
    roots.push_back(root_edge("grad", outputs[i]));
    seeds.push_back(seed_for("grad", outputs[i], given.empty() ? Tensor() : given[i]));
  }
  std::vector<detail::Edge> targets;
  for (const Tensor& input : inputs) {
    RETAPE_CHECK(input.requires_grad(), AutogradError, "grad: input {} does not require grad",
                 targets.size());
    targets.push_back(detail::edge_of(input));
  }

  const GradMode mode(options.create_graph);
  detail::BackwardPass pass(roots);
  pass.capture_only(targets);
  std::vector<Tensor> grads = pass.run(seeds, options.retain_graph.value_or(options.create_graph));
  for (size_t i = 0; i < grads.size(); ++i) {
    RETAPE_CHECK(options.allow_unused || grads[i].defined(), AutogradError,
                 "grad: the outputs do not depend on input {}; if that is intended, pass "
                 "{{.allow_unused = true}}",
                 i);
  }
  return grads;
}

}  // namespace retape
