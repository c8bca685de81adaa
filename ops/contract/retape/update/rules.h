#pragma once

// The optimisers' arithmetic, written once for a backend's numbers or vectors. It includes nothing,
// so that a device compiler can take it as it is.

namespace retape::update {

enum class Method : int { sgd, adam, rmsprop, adagrad };

inline constexpr int max_buffers = 3;

/// The settings that stay the same from step to step. A method reads only its own.
struct Rule {
  Method method = Method::sgd;
  bool maximize = false;
  bool decoupled_weight_decay = false;
  bool has_momentum = false;
  bool nesterov = false;
  bool amsgrad = false;
  bool centered = false;
  double weight_decay = 0;
  double dampening = 0;
  double square_decay = 0;  ///< Adam's second beta, and RMSprop's alpha
  double lr_decay = 0;
  double eps = 0;
};

/// Where one parameter is in its training.
struct Moment {
  double lr;
  double momentum;  ///< or Adam's first beta
  double step;      ///< from one. SGD does not count, and tells only the first from the rest.
};

/// What the elements of one parameter share in one step.
template <class V>
struct Factors {
  V sign;
  V shrink;
  V weight_decay;
  V step_size;
  V momentum;
  V mean_rate;
  V square_decay;
  V square_rate;
  V correction;
  V eps;

  template <class To>
  Factors<To> as() const {
    return {To(sign),      To(shrink),       To(weight_decay), To(step_size),  To(momentum),
            To(mean_rate), To(square_decay), To(square_rate),  To(correction), To(eps)};
  }
};

template <class Power>
Factors<double> factors_at(const Rule& rule, const Moment& now, const Power& power) {
  Factors<double> f = {.sign = rule.maximize ? -1.0 : 1.0,
                       .shrink = rule.decoupled_weight_decay ? 1 - now.lr * rule.weight_decay : 1,
                       .weight_decay = rule.weight_decay,
                       .step_size = now.lr / (1 + (now.step - 1) * rule.lr_decay),
                       .momentum = now.momentum,
                       .mean_rate = now.step == 1 ? 1 : 1 - rule.dampening,
                       .square_decay = rule.square_decay,
                       .square_rate = 1 - rule.square_decay,
                       .correction = 1,
                       .eps = rule.eps};
  if (rule.method == Method::adam) {
    f.mean_rate = 1 - now.momentum;
    f.step_size /= 1 - power(now.momentum, now.step);
    f.correction = power(1 - power(rule.square_decay, now.step), -0.5);
  }
  return f;
}

/// Returns an element of a parameter after the step. `at` has `load(i)` and `store(i, value)` for
/// that element of buffer i, the functions `sqrt` and `maximum`, and its type's `epsilon`.
/// The buffers are, in order:
///
///     sgd      momentum
///     adam     mean square, mean, largest mean square
///     rmsprop  mean square, momentum, mean
///     adagrad  sum of squares
template <Method M, class V, class Element>
V updated(V parameter, V grad, const Rule& rule, const Factors<V>& f, const Element& at) {
  const auto keep = [&](int buffer, V value) {
    at.store(buffer, value);
    return value;
  };
  V g = f.sign * grad;
  if (rule.decoupled_weight_decay) {
    parameter = parameter * f.shrink;
  } else if (rule.weight_decay != 0) {
    g = g + f.weight_decay * parameter;
  }

  if constexpr (M == Method::sgd) {
    if (rule.has_momentum) {
      const V velocity = keep(0, f.momentum * at.load(0) + f.mean_rate * g);
      g = rule.nesterov ? g + f.momentum * velocity : velocity;
    }
    return parameter - f.step_size * g;
  } else if constexpr (M == Method::adagrad) {
    return parameter - f.step_size * g / (at.sqrt(keep(0, at.load(0) + g * g)) + f.eps);
  } else if constexpr (M == Method::adam) {
    const V old_mean = at.load(1);
    V square = keep(0, f.square_decay * at.load(0) + f.square_rate * g * g);
    const V mean = keep(1, old_mean + f.mean_rate * (g - old_mean));
    if (rule.amsgrad) square = keep(2, at.maximum(at.load(2), square));
    return parameter - f.step_size * mean / (at.sqrt(square) * f.correction + f.eps);
  } else {
    V variance = keep(0, f.square_decay * at.load(0) + f.square_rate * g * g);
    if (rule.centered) {
      const V old_mean = at.load(2);
      const V mean = keep(2, old_mean + f.square_rate * (g - old_mean));
      // Under a steady gradient this difference sinks into the rounding error of its terms. Below
      // zero it would give NaN, and at zero a sudden step of g / eps.
      variance = at.maximum(variance - mean * mean, variance * Element::epsilon);
    }
    g = g / (at.sqrt(variance) + f.eps);
    if (rule.has_momentum) g = keep(1, f.momentum * at.load(1) + g);
    return parameter - f.step_size * g;
  }
}

}  // namespace retape::update
