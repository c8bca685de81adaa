// RNN, GRU and LSTM. The usual variants run on retape's fused cells, and the others step by step.

#include <algorithm>
#include <cctype>

#include "import/operator.h"
#include "retape/ops/recurrence.h"

namespace retape::onnx {
namespace {

using detail::CellKind;
using Activation = std::function<Tensor(const Tensor&)>;

/// Those that take numbers use up the node's lists of alphas and betas in order.
std::vector<Activation> activations_of(Node& n, const std::vector<std::string>& names) {
  std::vector<double> lists[] = {n.reals("activation_alpha"), n.reals("activation_beta")};
  size_t used[] = {0, 0};
  const auto next = [&](int list, double fallback) {
    return used[list] < lists[list].size() ? lists[list][used[list]++] : fallback;
  };
  using X = const Tensor&;
  std::vector<Activation> all;
  for (const std::string& name : names) {
    if (name == "sigmoid") {
      all.emplace_back([](X x) { return x.sigmoid(); });
    } else if (name == "tanh") {
      all.emplace_back([](X x) { return x.tanh(); });
    } else if (name == "relu") {
      all.emplace_back([](X x) { return x.relu(); });
    } else if (name == "softsign") {
      all.emplace_back([](X x) { return softsign(x); });
    } else if (name == "softplus") {
      all.emplace_back([](X x) { return softplus(x); });
    } else if (name == "elu") {
      all.emplace_back([alpha = next(0, 1)](X x) { return elu(x, {alpha}); });
    } else if (name == "leakyrelu") {
      all.emplace_back([alpha = next(0, 0.01F)](X x) { return leaky_relu(x, {alpha}); });
    } else if (name == "hardsigmoid") {
      all.emplace_back(
          [a = next(0, 0.2F), b = next(1, 0.5)](X x) { return (x * a + b).clamp(0, 1); });
    } else {
      throw Unsupported{"with the activation " + name};
    }
  }
  return all;
}

class RecurrentLayer {
 public:
  /// `kind` is tanh for any RNN. `usual` are the default activations of one direction.
  RecurrentLayer(Node& n, CellKind kind, const std::vector<std::string>& usual)
      : kind_(kind),
        direction_(n.choice<Direction>("direction", {"forward", "reverse", "bidirectional"})),
        batch_first_(n.flag("layout")),
        resets_first_(kind == CellKind::gru && !n.flag("linear_before_reset")),
        couples_gates_(kind == CellKind::lstm && n.flag("input_forget")),
        clip_(n.has("clip") ? std::optional(n.real("clip")) : std::nullopt) {
    n.ignore({"hidden_size"});
    std::vector<std::string> defaults = usual;
    if (direction_ == Direction::both) defaults.insert(defaults.end(), usual.begin(), usual.end());
    std::vector<std::string> names = n.has("activations") ? n.texts("activations") : defaults;
    n.require(names.size() >= defaults.size(), "with too few activations");
    names.resize(defaults.size());
    for (std::string& name : names) {
      std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
    }
    activations_ = activations_of(n, names);
    if (kind == CellKind::tanh && std::ranges::count(names, "relu") == std::ssize(names))
      kind_ = CellKind::relu;
    has_fused_cell_ = (names == defaults || kind_ == CellKind::relu) && !resets_first_ &&
                      !couples_gates_ && !clip_;
  }

  TensorList operator()(Call& c) const {
    const auto time_first = [&](const Tensor& x) { return batch_first_ ? x.transpose(0, 1) : x; };
    const Tensor x = time_first(c[0]);
    RETAPE_CHECK(x.dim() == 3 && x.size(0) > 0, ShapeError,
                 "expected steps, a batch and features, got shape {}", c[0].shape());
    std::vector<Tensor> outputs;
    std::vector<Tensor> hs;
    std::vector<Tensor> cs;
    for (int64_t d = 0; d < (direction_ == Direction::both ? 2 : 1); ++d) {
      const Tensor weight_hh = c[2].select(0, d);
      const auto state = [&](int64_t i) {
        return c.has(i) ? time_first(c[i]).select(0, d)
                        : x.new_zeros({x.size(1), weight_hh.size(-1)});
      };
      detail::CellOperands operands = {x, state(5), kind_ == CellKind::lstm ? state(6) : Tensor(),
                                       reordered(c[1].select(0, d)), reordered(weight_hh)};
      if (c.has(3)) {
        const Tensor biases = c[3].select(0, d).unflatten(0, {2, -1});
        operands.bias_ih = reordered(biases.select(0, 0));
        operands.bias_hh = reordered(biases.select(0, 1));
      }
      const bool reverse = d == 1 || direction_ == Direction::reverse;
      const auto [output, h, cell] = has_fused_cell_ && !c.has(4) && !c.has(7)
                                         ? detail::run_cell(kind_, operands, reverse)
                                         : step_by_step(c, operands, d, reverse);
      outputs.push_back(output);
      hs.push_back(h);
      if (cell.defined()) cs.push_back(cell);
    }
    const Tensor all = stack(outputs, 1);
    return {batch_first_ ? all.permute({2, 0, 1, 3}) : all, time_first(stack(hs)),
            cs.empty() ? Tensor() : time_first(stack(cs))};
  }

 private:
  enum class Direction : uint8_t { forward, reverse, both };

  /// ONNX stacks an LSTM's gates as input, output, forget, cell, and a GRU's as update, reset, new.
  Tensor reordered(const Tensor& stacked) const {
    if (kind_ != CellKind::lstm && kind_ != CellKind::gru) return stacked;
    const std::vector<Tensor> g =
        stacked.unflatten(0, {kind_ == CellKind::lstm ? 4 : 3, -1}).unbind();
    return kind_ == CellKind::lstm ? cat({g[0], g[2], g[3], g[1]}) : cat({g[1], g[0], g[2]});
  }

  detail::CellResults step_by_step(const Call& c, const detail::CellOperands& w, int64_t d,
                                   bool reverse) const {
    std::vector<Tensor> outputs = linear(w.input, w.weight_ih, w.bias_ih).unbind();
    const Tensor lengths = c.has(4) ? c[4].unsqueeze(1) : Tensor();
    const std::vector<Tensor> peepholes =
        c.has(7) ? c[7].select(0, d).unflatten(0, {3, -1}).unbind() : std::vector<Tensor>();
    detail::CellResults state = {{}, w.h, w.c};
    for (int64_t turn = 0; turn < std::ssize(outputs); ++turn) {
      const int64_t t = reverse ? std::ssize(outputs) - 1 - turn : turn;
      const auto [h, cell] = step(w, outputs[t], state, peepholes, d);
      const auto unless_ended = [&](const Tensor& value, const Operand& otherwise) {
        return lengths.defined() ? where(lengths > t, value, otherwise) : value;
      };
      outputs[t] = unless_ended(h, 0);
      state.h = unless_ended(h, state.h);
      if (cell.defined()) state.c = unless_ended(cell, state.c);
    }
    state.output = stack(outputs);
    return state;
  }

  /// Gives the new h and c. `projected` is the step's input times its weight.
  std::pair<Tensor, Tensor> step(const detail::CellOperands& w, const Tensor& projected,
                                 const detail::CellResults& old,
                                 const std::vector<Tensor>& peepholes, int64_t d) const {
    const Activation* own = &activations_[d * activations_.size() / 2];
    const auto activated = [&](int which, const Tensor& x) {
      return own[which](clip_ ? x.clamp(-*clip_, *clip_) : x);
    };
    const Tensor recurrent = linear(old.h, w.weight_hh, w.bias_hh);
    if (kind_ == CellKind::lstm) {
      const std::vector<Tensor> g = (projected + recurrent).unflatten(1, {4, -1}).unbind(1);
      const auto gate = [&](const Tensor& sum, int peephole, const Tensor& cell) {
        return activated(0, peepholes.empty() ? sum : sum + peepholes[peephole] * cell);
      };
      const Tensor input = gate(g[0], 0, old.c);
      const Tensor cell =
          (couples_gates_ ? 1 - input : gate(g[1], 2, old.c)) * old.c + input * activated(1, g[2]);
      return {gate(g[3], 1, cell) * own[2](cell), cell};
    }
    if (kind_ != CellKind::gru) return {activated(0, projected + recurrent), {}};
    const std::vector<Tensor> x = projected.unflatten(1, {3, -1}).unbind(1);
    const std::vector<Tensor> r = recurrent.unflatten(1, {3, -1}).unbind(1);
    const Tensor reset = activated(0, x[0] + r[0]);
    const auto of_new = [&](const Tensor& all) {
      return all.defined() ? all.unflatten(0, {3, -1}).select(0, 2) : all;
    };
    const Tensor carried = resets_first_
                               ? linear(reset * old.h, of_new(w.weight_hh), of_new(w.bias_hh))
                               : reset * r[2];
    const Tensor update = activated(0, x[1] + r[1]);
    return {(1 - update) * activated(1, x[2] + carried) + update * old.h, {}};
  }

  CellKind kind_;
  Direction direction_;
  bool batch_first_;
  bool resets_first_;
  bool couples_gates_;
  std::optional<double> clip_;
  std::vector<Activation> activations_;
  bool has_fused_cell_;
};

}  // namespace

void add_recurrent_operators(Operators& table) {
  const auto add = [&](const char* name, CellKind kind, const std::vector<std::string>& usual) {
    table.add(name, [=](Node& n) -> Kernel { return RecurrentLayer(n, kind, usual); },
              {.weights = inputs_at(1, 2, 3, 7)});
  };
  add("RNN", CellKind::tanh, {"tanh"});
  add("GRU", CellKind::gru, {"sigmoid", "tanh"});
  add("LSTM", CellKind::lstm, {"sigmoid", "tanh", "tanh"});
}

}  // namespace retape::onnx
