#include "recording/compiled_node.h"

#include <algorithm>
#include <mutex>

#include "retape/autograd/grad_mode.h"
#include "retape/autograd/history.h"
#include "retape/autograd/thread_state.h"

namespace retape::compiler {
namespace {

constexpr size_t most_backward_programs = 16;

BackwardPrograms::Compiled compile_sweep(const Trace& trace, const Sweep& sweep,
                                         std::span<const bool> wanted) {
  BackwardPrograms::Compiled compiled;
  std::vector<int>& buffers = compiled.buffers;
  for (const int port : trace.derivative.saved) buffers.push_back(trace.ports[port].buffer);
  buffers.insert(buffers.end(), sweep.seeds.begin(), sweep.seeds.end());
  const size_t inputs = buffers.size();
  std::vector<int> ports(trace.program.buffers.size(), -1);
  for (size_t i = 0; i < inputs; ++i) ports[buffers[i]] = static_cast<int>(i);
  for (size_t i = 0; i < wanted.size(); ++i) {
    const Outcome& grad = sweep.grads[i];
    const bool is_made = wanted[i] && grad.kind == Outcome::Kind::made;
    if (is_made && ports[grad.place.buffer] < 0) {
      ports[grad.place.buffer] = static_cast<int>(buffers.size());
      buffers.push_back(grad.place.buffer);
    }
    compiled.grad_ports.push_back(is_made ? ports[grad.place.buffer] : -1);
  }
  compiled.executable =
      std::make_shared<Executable>(trace.part(sweep.first_step, sweep.end_step, buffers, inputs));
  return compiled;
}

class CompiledNode final : public autograd::Node {
 public:
  CompiledNode(std::shared_ptr<const Trace> trace, const PortMemory& memory)
      : Node(++detail::thread_state.nodes_made), trace_(std::move(trace)) {
    for (const int port : trace_->derivative.saved) {
      saved_.addresses.push_back(memory.addresses[port]);
      saved_.storages.push_back(memory.storages[port]);
      versions_.push_back(memory.storages[port]->version());
    }
  }

  std::string_view name() const override { return "compiled"; }
  void destroy() noexcept override { delete this; }
  void release_saved() noexcept override { saved_.clear(); }

  void check_grad_is_whole(std::string_view reader, uint32_t output) const override {
    RETAPE_CHECK(!trace_->derivative.feeds[output], AutogradError,
                 "{}: a compiled function computed another of its results from this one, and that "
                 "part of the gradient stays inside it; compile the parts before and after this "
                 "result as two functions, or call the function itself",
                 reader);
  }

  TensorList backward(std::span<Tensor> grads, std::span<const bool> wanted,
                      detail::PendingGrad /*pending*/) override {
    RETAPE_CHECK(
        !is_grad_enabled(), AutogradError,
        "compile: the results of a compiled function are differentiable only once, so this "
        "backward cannot run under create_graph; take the derivative inside the function");
    RETAPE_CHECK(!detail::thread_state.transforms.has_levels(), AutogradError,
                 "compile: the backward of a compiled function cannot run under vmap or forward "
                 "mode; take the derivative inside the function");
    check_saved();
    detail::note_host_effect("runs the backward of an earlier compiled call");
    const detail::HiddenRecorder hidden;
    if (std::ranges::all_of(grads, &Tensor::defined)) {
      return run(trace_->derivative.sweeps.size() - 1, grads, wanted);
    }
    // Zeros for the others would turn their infinite derivatives into NaN.
    TensorList sums;
    sums.resize(edges.size());
    for (size_t k = 0; k < grads.size(); ++k) {
      if (!grads[k].defined()) continue;
      const TensorList terms = run(k, grads.subspan(k, 1), wanted);
      for (int64_t i = 0; i < sums.size(); ++i) {
        if (terms[i].defined()) sums[i] = sums[i].defined() ? sums[i].add(terms[i]) : terms[i];
      }
    }
    return sums;
  }

 private:
  void check_saved() const {
    RETAPE_CHECK(saved_.storages.size() == versions_.size(), AutogradError,
                 "compiled: what it saved was freed by an earlier backward; pass "
                 "{{.retain_graph = true}} to that one");
    for (size_t i = 0; i < versions_.size(); ++i) {
      const Storage& storage = *saved_.storages[i];
      RETAPE_CHECK(
          storage.version() == versions_[i], AutogradError,
          "compiled: a tensor that its backward needs was changed in place by {}; change a "
          "clone, or do it after the backward",
          storage.last_writer());
    }
  }

  TensorList run(size_t number, std::span<Tensor> seeds, std::span<const bool> wanted) const {
    const Program& program = trace_->program;
    const Sweep& sweep = trace_->derivative.sweeps[number];
    if (sweep.error) std::rethrow_exception(sweep.error);
    const auto compiled = trace_->backward->find(*trace_, number, wanted);

    PortMemory memory = saved_;
    for (const Tensor& seed : seeds) {
      const Tensor ready = seed.contiguous();
      memory.addresses.push_back(ready.impl().data());
      memory.storages.push_back(ready.impl().storage);
    }
    while (memory.storages.size() < compiled->buffers.size()) {
      const Buffer& buffer = program.buffers[compiled->buffers[memory.storages.size()]];
      memory.addresses.push_back(
          memory.storages.emplace_back(Storage::allocate(buffer.bytes, buffer.device))->data());
    }
    const auto workspace = trace_->backward->workspaces.lend();
    Executable::Call call{memory.addresses, {}, *workspace};
    compiled->executable->run(call);

    TensorList grads;
    for (size_t i = 0; i < wanted.size(); ++i) {
      const int port = compiled->grad_ports[i];
      grads.push_back(port < 0 ? Tensor() : tensor_at(program, sweep.grads[i].place, memory, port));
    }
    return grads;
  }

  std::shared_ptr<const Trace> trace_;
  PortMemory saved_;
  std::vector<uint64_t> versions_;
};

}  // namespace

std::shared_ptr<const BackwardPrograms::Compiled> BackwardPrograms::find(
    const Trace& trace, size_t sweep, std::span<const bool> wanted) {
  std::pair key(sweep, std::vector<bool>(wanted.begin(), wanted.end()));
  const std::lock_guard lock(mutex_);
  if (const auto known = programs_.find(key); known != programs_.end()) return known->second;
  auto compiled = std::make_shared<const Compiled>(
      compile_sweep(trace, trace.derivative.sweeps[sweep], wanted));
  if (programs_.size() == most_backward_programs) programs_.erase(programs_.begin());
  return programs_[std::move(key)] = std::move(compiled);
}

std::vector<std::shared_ptr<const Executable>> BackwardPrograms::executables() {
  std::vector<std::shared_ptr<const Executable>> all;
  const std::lock_guard lock(mutex_);
  for (const auto& [key, compiled] : programs_) all.push_back(compiled->executable);
  return all;
}

void attach_node(const std::shared_ptr<const Trace>& trace, const PortMemory& memory,
                 std::span<detail::TensorImpl* const> watched, std::span<const Tensor> outcomes) {
  const Derivative& derivative = trace->derivative;
  if (derivative.results.empty()) return;
  const auto node = Ref<autograd::Node>::adopt(new CompiledNode(trace, memory));
  for (const int input : derivative.inputs)
    node->edges.push_back(detail::edge_of(handle_of(watched[input])));
  for (const int result : derivative.results) node->outputs.emplace_back(outcomes[result]);
  uint32_t output = 0;
  for (const int result : derivative.results) {
    detail::set_edge(outcomes[result].impl(), {node, output++});
  }
}

}  // namespace retape::compiler
