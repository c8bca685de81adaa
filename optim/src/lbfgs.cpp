#include "retape/optim/lbfgs.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "checks.h"
#include "line_search.h"
#include "retape/autograd/grad_mode.h"
#include "retape/io/detail/saved_numbers.h"
#include "retape/ops/creation.h"
#include "retape/ops/shaping.h"

namespace retape::optim {
namespace {

using detail::as_saved;
using detail::TrialPoint;

/// A pair with less curvature than this would spoil the estimate of the Hessian.
constexpr double least_curvature = 1e-10;

double dot(const Tensor& a, const Tensor& b) { return a.dot(b).item<double>(); }
double largest(const Tensor& vector) { return vector.abs().max().item<double>(); }

Tensor as_reals(const Tensor& tensor) {
  return tensor.is_complex() ? tensor.view_as_real() : tensor;
}

/// The parameters as one real vector, at least 32 bits wide. Integer ones count but never move.
class FlatParameters {
 public:
  explicit FlatParameters(const std::vector<Tensor>& parameters) : parameters_(parameters) {}

  Tensor values() const {
    return gather([](const Tensor& parameter) { return parameter; });
  }
  Tensor grad() const {
    return gather([](const Tensor& p) { return p.grad().defined() ? p.grad() : zeros_like(p); });
  }

  void assign(const Tensor& values) const {
    int64_t offset = 0;
    for (const Tensor& parameter : parameters_) {
      const Tensor reals = as_reals(parameter);
      if (reals.is_floating_point()) {
        reals.copy_(values.narrow(0, offset, reals.numel()).view(reals.shape()));
      }
      offset += reals.numel();
    }
  }

 private:
  Tensor gather(Tensor (*part_of)(const Tensor&)) const {
    std::vector<Tensor> parts;
    for (const Tensor& parameter : parameters_) {
      parts.push_back(as_reals(part_of(parameter)).reshape({-1}));
    }
    const Tensor flat = cat(parts);
    return flat.dtype() == float64 ? flat : flat.to(float32);
  }

  const std::vector<Tensor>& parameters_;
};

/// What L-BFGS remembers between steps. The state holds it under PyTorch's names.
struct History {
  struct Pair {
    Tensor grad_change;
    Tensor move;
    double inverse_curvature;
  };

  /// Its vectors get the dtype and device of `like`, and must have its shape.
  static History read(const StateDict& state, const Tensor& like) {
    const auto number = [&](std::string_view name) {
      return detail::saved_number("LBFGS", state, name);
    };
    const auto vector = [&](std::string_view name) {
      RETAPE_CHECK(state.contains(name), ValueError, R"(LBFGS: its state lacks "{}")", name);
      RETAPE_CHECK(state[name].shape() == like.shape(), ShapeError,
                   "LBFGS: the parameters have {} elements, but its {} has shape {}", like.numel(),
                   name, state[name].shape());
      return state[name].to(like.device(), like.dtype());
    };
    History history;
    if (state.empty()) return history;
    history.evaluations = detail::saved_integer("LBFGS", state, "func_evals");
    history.iterations = detail::saved_integer("LBFGS", state, "n_iter");
    if (history.iterations == 0) return history;
    history.direction = vector("d");
    history.distance = number("t");
    history.scale = number("H_diag");
    history.last_grad = vector("prev_flat_grad");
    history.last_loss = number("prev_loss");
    for (int i = 0; state.contains(fmt::format("old_dirs.{}", i)); ++i) {
      history.pairs.push_back({vector(fmt::format("old_dirs.{}", i)),
                               vector(fmt::format("old_stps.{}", i)),
                               number(fmt::format("ro.{}", i))});
    }
    return history;
  }

  StateDict to_state() const {
    StateDict state = {{"func_evals", as_saved(evaluations)}, {"n_iter", as_saved(iterations)}};
    if (iterations == 0) return state;
    state.merge({{"d", direction},
                 {"t", as_saved(distance)},
                 {"H_diag", as_saved(scale)},
                 {"prev_flat_grad", last_grad},
                 {"prev_loss", as_saved(last_loss)}});
    for (size_t i = 0; i < pairs.size(); ++i) {
      state.set(fmt::format("old_dirs.{}", i), pairs[i].grad_change);
      state.set(fmt::format("old_stps.{}", i), pairs[i].move);
      state.set(fmt::format("ro.{}", i), as_saved(pairs[i].inverse_curvature));
    }
    return state;
  }

  /// Adds the curvature pair of the last move, and drops the oldest beyond `history_size`.
  void add_pair(const Tensor& grad, size_t history_size) {
    const Tensor grad_change = grad.sub(last_grad);
    const Tensor move = direction.mul(distance);
    const double curvature = dot(grad_change, move);
    if (!(curvature > least_curvature)) return;
    pairs.push_back({grad_change, move, 1 / curvature});
    while (pairs.size() > history_size) pairs.pop_front();
    scale = curvature / dot(grad_change, grad_change);
  }

  /// The two-loop recursion. Its weights stay tensors, so that a card is not waited for.
  Tensor descent_from(const Tensor& grad) const {
    const Tensor search = grad.neg();
    std::vector<Tensor> weights(pairs.size());
    for (size_t i = pairs.size(); i-- > 0;) {
      weights[i] = pairs[i].move.dot(search).mul(pairs[i].inverse_curvature);
      search.addcmul_(pairs[i].grad_change, weights[i], {.value = -1});
    }
    search.mul_(scale);
    for (size_t i = 0; i < pairs.size(); ++i) {
      const Tensor overshoot = pairs[i].grad_change.dot(search).mul(pairs[i].inverse_curvature);
      search.addcmul_(pairs[i].move, weights[i].sub(overshoot));
    }
    return search;
  }

  int64_t evaluations = 0;
  int64_t iterations = 0;
  Tensor direction;
  double distance = 0;
  double scale = 1;
  Tensor last_grad;
  double last_loss = 0;
  std::deque<Pair> pairs;
};

/// Runs the iterations of one call of step.
struct Solver {
  /// The closure's result at the parameters as they are.
  TrialPoint measure(const Tensor& loss) {
    RETAPE_CHECK(loss.defined() && loss.numel() == 1, ValueError,
                 "LBFGS: the closure must return the loss, as one number");
    ++evaluations;
    ++history.evaluations;
    const double sign = group.get("maximize") != 0 ? -1 : 1;
    return {0, sign * loss.item<double>(), 0, parameters.grad().mul_(sign)};
  }

  void move_from(const Tensor& origin, double distance) const {
    parameters.assign(origin.add(history.direction, {.alpha = distance}));
  }

  TrialPoint search_from(const TrialPoint& here) {
    const Tensor origin = parameters.values();
    const auto evaluate_at = [&](double distance) {
      move_from(origin, distance);
      TrialPoint trial = measure(closure());
      return TrialPoint{distance, trial.loss, dot(trial.grad, history.direction), trial.grad};
    };
    const double resolution = 1e-9 / largest(history.direction);
    const TrialPoint found = detail::strong_wolfe(evaluate_at, here, history.distance,
                                                  count("max_eval") - evaluations, resolution);
    history.distance = found.distance;
    move_from(origin, found.distance);
    return {0, found.loss, 0, found.grad};
  }

  void run(TrialPoint here) {
    const double tolerance = group.get("tolerance_change");
    for (int64_t left = count("max_iter"); left > 0; --left) {
      if (largest(here.grad) <= group.get("tolerance_grad")) return;
      const bool is_first = history.iterations++ == 0;
      if (!is_first) history.add_pair(here.grad, count("history_size"));
      history.direction = history.descent_from(here.grad);
      history.last_grad = here.grad;
      history.last_loss = here.loss;
      history.distance = group.lr();
      if (is_first) history.distance *= std::min(1.0, 1 / here.grad.abs().sum().item<double>());
      here.slope = dot(here.grad, history.direction);
      if (here.slope > -tolerance) return;

      if (line_search == LineSearch::strong_wolfe) {
        here = search_from(here);
      } else {
        move_from(parameters.values(), history.distance);
        if (left > 1) here = measure(closure());
      }
      if (evaluations >= count("max_eval") || std::abs(here.loss - history.last_loss) < tolerance ||
          largest(history.direction) * history.distance <= tolerance) {
        return;
      }
    }
  }

  int64_t count(std::string_view name) const { return static_cast<int64_t>(group.get(name)); }

  const ParamGroup& group;
  const FlatParameters& parameters;
  Closure closure;
  LineSearch line_search;
  History history;
  int64_t evaluations = 0;
};

Setting count_setting(const char* name, int64_t value) {
  return {name, static_cast<double>(value), Setting::count};
}

}  // namespace

LBFGS::LBFGS(const std::vector<Tensor>& parameters, const LBFGSOptions& options)
    : Optimizer("LBFGS", parameters,
                {{"lr", options.lr},
                 count_setting("max_iter", options.max_iter),
                 {"max_eval",
                  options.max_eval ? static_cast<double>(*options.max_eval)
                                   : std::floor(1.25 * static_cast<double>(options.max_iter)),
                  Setting::count},
                 {"tolerance_grad", options.tolerance_grad},
                 {"tolerance_change", options.tolerance_change},
                 count_setting("history_size", options.history_size),
                 detail::flag_setting("maximize", options.maximize)}),
      line_search_(options.line_search_fn) {}

void LBFGS::update() {
  detail::fail<ValueError>("LBFGS: step needs a closure that computes the loss and its gradients");
}

Tensor LBFGS::update_with(Closure closure) {
  RETAPE_CHECK(param_groups().size() == 1, ValueError, "LBFGS: it takes one group, got {}",
               param_groups().size());
  const FlatParameters flat(parameters());
  const Tensor start = flat.values();
  Solver solver{param_groups()[0], flat, closure, line_search_,
                History::read(state(parameters()[0]), start)};
  Tensor loss = closure();
  const TrialPoint here = solver.measure(loss);
  try {
    if (start.numel() > 0) solver.run(here);
  } catch (...) {
    flat.assign(start);
    throw;
  }
  state(parameters()[0]) = solver.history.to_state();
  return loss;
}

void LBFGS::check_state(const ParamGroup& group) const {
  const NoGrad off;
  if (group.size() > 0) History::read(group.begin()->state, FlatParameters(parameters()).values());
}

}  // namespace retape::optim
