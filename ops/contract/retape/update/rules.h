#pragma once

// The optimisers' arithmetic, written once for a backend's numbers or vectors. It includes nothing,
// so that a device compiler can take it as it is.

namespace retape::update {

/// Those from adadelta on are rarely used. They share its instance of `updated`, which keeps the
/// machine code small.
enum class Method : int { sgd, adam, rmsprop, adagrad, adadelta, adamax, nadam, radam, rprop };

inline constexpr int max_buffers = 3;

/// This buffer of NAdam is no array but one float64: the product of all its momenta so far.
inline constexpr int momentum_product_buffer = 2;

/// What Rprop multiplies its step sizes by, and their bounds.
template <class V>
struct Resizing {
  V shrink;
  V growth;
  V least;
  V most;
};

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
  double square_decay = 0;  ///< Adam's second beta, RMSprop's alpha and Adadelta's rho
  double lr_decay = 0;
  double eps = 0;
  double momentum_decay = 0;
  Resizing<double> resizing = {};
};

/// Where one parameter is in its training.
struct Moment {
  double lr;
  double momentum;  ///< or Adam's first beta
  double step;      ///< from one. SGD does not count, and tells only the first from the rest.
  double momentum_product = 1;  ///< NAdam's, with this step's momentum in it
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
  V grad_step_size;  ///< NAdam's for the gradient, where `step_size` is for the mean
  Resizing<V> resizing;

  template <class To>
  Factors<To> as() const {
    return {To(sign),
            To(shrink),
            To(weight_decay),
            To(step_size),
            To(momentum),
            To(mean_rate),
            To(square_decay),
            To(square_rate),
            To(correction),
            To(eps),
            To(grad_step_size),
            {To(resizing.shrink), To(resizing.growth), To(resizing.least), To(resizing.most)}};
  }
};

/// NAdam's momentum in a step. It rises from half of `momentum` to all of it.
template <class Power>
double warming_momentum(const Rule& rule, double momentum, double step, const Power& power) {
  return momentum * (1 - 0.5 * power(0.96, step * rule.momentum_decay));
}

/// What RAdam multiplies an adaptive step by, or 0 while too few squares are in their mean.
template <class Power>
double rectification(double square_decay, double step, const Power& power) {
  const double decayed = power(square_decay, step);
  const double limit = 2 / (1 - square_decay) - 1;
  const double count = limit - 2 * step * decayed / (1 - decayed);
  if (!(count > 5)) return 0;
  const double ratio = (count - 4) * (count - 2) * limit / ((limit - 4) * (limit - 2) * count);
  return power(ratio * (1 - decayed), 0.5);
}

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
                       .eps = rule.eps,
                       .grad_step_size = 0,
                       .resizing = rule.resizing};
  const Method method = rule.method;
  if (method != Method::adam && method != Method::adamax && method != Method::nadam &&
      method != Method::radam) {
    return f;
  }
  f.mean_rate = 1 - now.momentum;
  if (method == Method::nadam) {
    const double current = warming_momentum(rule, now.momentum, now.step, power);
    const double next = warming_momentum(rule, now.momentum, now.step + 1, power);
    f.grad_step_size = now.lr * (1 - current) / (1 - now.momentum_product);
    f.step_size *= next / (1 - now.momentum_product * next);
  } else {
    f.step_size /= 1 - power(now.momentum, now.step);
  }
  f.correction = method == Method::radam ? rectification(rule.square_decay, now.step, power)
                                         : power(1 - power(rule.square_decay, now.step), -0.5);
  return f;
}

/// What one of the rarer methods takes off an element. `updated` describes `at` and the buffers.
template <class V, class Element>
V rarer_step(V g, Method method, const Factors<V>& f, const Element& at) {
  const V zero = V(0);
  const V first = at.load(0);
  const V second = at.load(1);
  const auto finish = [&](V new_first, V new_second, V step) {
    at.store(0, new_first);
    at.store(1, new_second);
    return step;
  };
  if (method == Method::rprop) {
    // The product of two small gradients could underflow, so one is taken by its sign.
    const V sign = at.choose(g > zero, V(1), at.choose(g < zero, V(-1), zero));
    const auto turns = sign * second < zero;
    const V factor = at.choose(sign * second > zero, f.resizing.growth,
                               at.choose(turns, f.resizing.shrink, V(1)));
    const V raised = at.maximum(first * factor, f.resizing.least);
    const V size = at.choose(raised > f.resizing.most, f.resizing.most, raised);
    return finish(size, at.choose(turns, zero, g), at.choose(turns, zero, sign * size));
  }
  const V square = f.square_decay * first + f.square_rate * g * g;
  if (method == Method::adadelta) {
    const V delta = at.sqrt(second + f.eps) / at.sqrt(square + f.eps) * g;
    return finish(square, f.square_decay * second + f.square_rate * delta * delta,
                  f.step_size * delta);
  }
  const V mean = second + f.mean_rate * (g - second);
  const V push = f.step_size * mean;
  if (method == Method::adamax) {
    const V largest = at.maximum(f.square_decay * first, at.maximum(g, -g) + f.eps);
    return finish(largest, mean, push / largest);
  }
  const V root = at.sqrt(square);
  if (method == Method::nadam) {
    return finish(square, mean, (push + f.grad_step_size * g) / (root * f.correction + f.eps));
  }
  return finish(square, mean,
                at.choose(f.correction > zero, push * f.correction / (root + f.eps), push));
}

/// Returns an element of a parameter after the step. `at` has `load(i)` and `store(i, value)` for
/// that element of buffer i, the functions `sqrt`, `maximum` and `choose(condition, a, b)`, and its
/// type's `epsilon`. The buffers are, in order:
///
///     sgd       momentum
///     adam      mean square, mean, largest mean square
///     rmsprop   mean square, momentum, mean
///     adagrad   sum of squares
///     adadelta  mean square, mean square of the steps
///     adamax    decayed largest magnitude, mean
///     nadam     mean square, mean
///     radam     mean square, mean
///     rprop     step size, last gradient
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
  } else if constexpr (M >= Method::adadelta) {
    return parameter - rarer_step(g, rule.method, f, at);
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
