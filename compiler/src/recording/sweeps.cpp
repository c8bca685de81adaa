#include "recording/sweeps.h"

#include <algorithm>
#include <map>
#include <set>

#include "retape/autograd/history.h"
#include "retape/autograd/tape.h"
#include "retape/autograd/thread_state.h"
#include "retape/core/make.h"
#include "retape/kernels/direct.h"

namespace retape::compiler {
namespace {

using autograd::Node;

/// Each result needs a sweep of its own.
constexpr size_t most_differentiable_results = 16;

/// A node and one of its outputs.
using Place = std::pair<const Node*, uint32_t>;

Place place_of(const Tensor& tensor) {
  const detail::Edge edge = detail::edge_of(tensor);
  return {edge.node.get(), edge.output};
}

Sweep record_sweep(std::span<const Tensor> results, std::span<const detail::Edge> inputs,
                   Tracer& tracer, bool has_run_backward) {
  Sweep sweep{static_cast<int>(tracer.program.steps.size()), 0, {}, {}, {}};
  std::vector<Tensor> seeds;
  for (const Tensor& result : results) {
    const detail::HiddenRecorder hidden;
    seeds.push_back(kernels::direct::fill(
        detail::make_empty(result.shape(), result.dtype(), result.device()), 1));
    sweep.seeds.push_back(tracer.add_seed(seeds.back()));
  }
  try {
    const detail::Override sweeping(tracer.phase, Tracer::Phase::sweep);
    for (const Tensor& grad : detail::grads_within(results, seeds, inputs)) {
      Outcome& outcome = sweep.grads.emplace_back();
      if (!grad.defined()) continue;
      const bool is_constant = tracer.known(*grad.impl().storage).is_from_host;
      outcome = {
          Outcome::Kind::made, -1,
          tracer.locate(grad, is_constant || grad.numel() == 0 ? Access::update : Access::read)};
    }
    tracer.check_exposures();
  } catch (const OutOfMemory&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    if (has_run_backward && dynamic_cast<const AutogradError*>(&error)) {
      sweep.error = std::current_exception();
      tracer.program.steps.resize(sweep.first_step);
    } else {
      tracer.refuse(fmt::format("has a backward that throws: {}", error.what()));
    }
  }
  sweep.end_step = static_cast<int>(tracer.program.steps.size());
  return sweep;
}

}  // namespace

bool find_inputs(std::span<const Tensor> results, const Reached& reached, Derivative& derivative) {
  std::multimap<const Node*, std::pair<uint32_t, int>> boundary;
  for (int i = 0; i < std::ssize(reached.handles()); ++i) {
    const Tensor& handle = reached.handles()[i];
    if (!handle.defined() || !handle.requires_grad()) continue;
    const detail::Edge edge = detail::edge_of(handle);
    boundary.emplace(edge.node.get(), std::pair(edge.output, i));
  }

  std::set<int> inputs;
  std::unordered_map<const Node*, uint32_t> holders;
  std::vector<const Node*> inside;
  const auto visit = [&](const Node* node, uint32_t output) {
    const auto [first, last] = boundary.equal_range(node);
    const auto input =
        std::find_if(first, last, [&](const auto& each) { return each.second.first == output; });
    if (input != last) inputs.insert(input->second.second);
    if (node && first == last && ++holders[node] == 1) inside.push_back(node);
  };
  std::set<const detail::TensorImpl*> handles;
  std::map<Place, int> uses;  // of each result, by the caller and by other nodes
  for (const Tensor& result : results) {
    ++uses[place_of(result)];
    handles.insert(&result.impl());
    if (result.impl().history.root) handles.insert(result.impl().history.root.get());
  }
  for (const detail::TensorImpl* handle : handles) {
    visit(static_cast<const Node*>(handle->history.node.get()), handle->history.output);
  }
  for (size_t i = 0; i < inside.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
    for (const detail::Edge& edge : inside[i]->edges) {
      visit(edge.node.get(), edge.output);
      if (const auto use = uses.find({edge.node.get(), edge.output}); use != uses.end())
        ++use->second;
    }
  }
  for (const Tensor& result : results) derivative.feeds.push_back(uses[place_of(result)] > 1);
  derivative.inputs.assign(inputs.begin(), inputs.end());
  return std::ranges::all_of(
      holders, [](const auto& each) { return each.first->use_count() == each.second; });
}

void record_sweeps(std::span<const Tensor> results, const Reached& reached, Tracer& tracer,
                   bool has_run_backward, Derivative& derivative) {
  if (results.size() > most_differentiable_results) {
    return tracer.refuse(fmt::format("returns more than {} tensors that require grad; stack them",
                                     most_differentiable_results));
  }
  std::vector<detail::Edge> inputs;
  for (const int input : derivative.inputs)
    inputs.push_back(detail::edge_of(reached.handles()[input]));
  tracer.first_sweep_buffer = static_cast<int>(tracer.program.buffers.size());
  const auto record = [&](std::span<const Tensor> from) {
    if (tracer.refusal.empty())
      derivative.sweeps.push_back(record_sweep(from, inputs, tracer, has_run_backward));
  };
  for (const Tensor& result : results) record({&result, 1});
  if (results.size() > 1) record(results);
}

}  // namespace retape::compiler
