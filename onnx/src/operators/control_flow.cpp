// If, Loop and Scan. They run their graphs op by op, so gradients follow the path that was taken.

#include "import/operator.h"

namespace retape::onnx {
namespace {

bool is_true(const Value& condition) { return Call::scalar_of(condition).to<bool>(); }

TensorList set_all(const Call& c, std::vector<Value> values) {
  for (size_t k = 0; k < values.size(); ++k) c.set(static_cast<int64_t>(k), std::move(values[k]));
  return {};
}

Kernel branching(Node& n) {
  return [then = n.block("then_branch"), otherwise = n.block("else_branch")](Call& c) {
    return set_all(c, c.run(is_true(c.value(0)) ? *then : *otherwise, {}));
  };
}

/// Moves the last of a body's outputs to the lists that collect them.
void collect(const Call& c, std::vector<Value>& outputs, std::vector<std::vector<Tensor>>& lists) {
  const size_t kept = outputs.size() - lists.size();
  for (size_t i = 0; i < lists.size(); ++i) lists[i].push_back(c.tensor_of(outputs[kept + i]));
  outputs.resize(kept);
}

Kernel looping(Node& n) {
  const auto body = n.block("body");
  const int64_t carried = n.input_count() - 2;
  n.require(carried >= 0 && std::ssize(body->outputs) > carried, "whose body has too few outputs");
  return [=](Call& c) {
    const int64_t most = c.has(0) ? c.integer(0) : INT64_MAX;
    std::vector<Value> state = {c.has(1) ? c.value(1) : Call::host_value(1, true, bool_)};
    for (int64_t i = 0; i < carried; ++i) state.push_back(c.value(2 + i));
    std::vector<std::vector<Tensor>> lists(body->outputs.size() - state.size());
    for (int64_t turn = 0; turn < most && (!c.has(1) || is_true(state[0])); ++turn) {
      state.insert(state.begin(), Call::host_value(turn, true));
      state = c.run(*body, std::move(state));
      collect(c, state, lists);
    }
    state.erase(state.begin());
    for (const std::vector<Tensor>& list : lists) {
      state.push_back({list.empty() ? empty(0, c.options(float32)) : stack(list)});
    }
    return set_all(c, std::move(state));
  };
}

Kernel scanning_inputs(Node& n) {
  const auto body = n.block("body");
  const int64_t scanned = n.integer("num_scan_inputs");
  n.require(scanned > 0 && scanned <= n.input_count(), "with such a num_scan_inputs");
  const int64_t carried = n.input_count() - scanned;
  const int64_t collected = std::ssize(body->outputs) - carried;
  n.require(collected >= 0, "whose body has too few outputs");
  const auto listed = [&](const char* name, int64_t count) {
    n.require(!n.has(name) || n.integers(name).size() == count, fmt::format("with such {}", name));
    return n.has(name) ? n.integers(name) : Shape::filled(count, 0);
  };
  return [=, in_axes = listed("scan_input_axes", scanned),
          in_reversed = listed("scan_input_directions", scanned),
          out_axes = listed("scan_output_axes", collected),
          out_reversed = listed("scan_output_directions", collected)](Call& c) {
    std::vector<Value> state;
    for (int64_t i = 0; i < carried; ++i) state.push_back(c.value(i));
    std::vector<std::vector<Tensor>> slices;
    for (int64_t i = 0; i < scanned; ++i) {
      const Tensor x = c[carried + i];
      slices.push_back((in_reversed[i] != 0 ? x.flip(in_axes[i]) : x).unbind(in_axes[i]));
      RETAPE_CHECK(slices[i].size() == slices[0].size(), ShapeError, "its inputs differ in length");
    }
    std::vector<std::vector<Tensor>> lists(collected);
    for (size_t turn = 0; turn < slices[0].size(); ++turn) {
      for (const std::vector<Tensor>& list : slices) state.push_back({list[turn]});
      state = c.run(*body, std::move(state));
      collect(c, state, lists);
    }
    for (int64_t i = 0; i < collected; ++i) {
      const Tensor all = stack(lists[i], out_axes[i]);
      state.push_back({out_reversed[i] != 0 ? all.flip(out_axes[i]) : all});
    }
    return set_all(c, std::move(state));
  };
}

}  // namespace

void add_control_flow_operators(Operators& table) {
  table.add("If", branching, {.on_host = inputs_at(0)});
  table.add("Loop", looping, {.on_host = inputs_at(0, 1)});
  table.add("Scan", scanning_inputs);
}

}  // namespace retape::onnx
