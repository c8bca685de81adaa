// Ops that sample from distributions whose parameters are tensors, or into an existing tensor.

#include <cmath>

#include "composition.h"
#include "families.h"
#include "random/draw.h"
#include "retape/core/layout.h"
#include "retape/kernels/random.h"
#include "retape/ops/check_values.h"
#include "retape/ops/interceptor.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using detail::check_values;

/// The base of ops whose result is random, and whose gradient for every input is zero.
struct RandomOp {
  static constexpr bool mixes_devices = true;
  static constexpr bool random = true;
  Generator* generator;

  static TensorList backward(const Context& c) {
    TensorList grads;
    for (int64_t i = 0; i < c.input_count(); ++i) {
      grads.push_back(c.wants(i) ? zeros(c.shape(i), {c.dtype(i), c.device(i)}) : Tensor());
    }
    return grads;
  }

  static TensorList tangent(const TangentContext& /*t*/) { return Tensor(); }

  RandomOptions like(const Tensor& x) const { return {generator, x.dtype(), x.device()}; }
};

struct Uniform : RandomOp {
  static constexpr const char* name = "uniform";
  static constexpr Batching batching = Batching::elementwise;
  double from;
  double to;

  void update(const Tensor& x) const {
    x.copy_(detail::draw_uniform("uniform_", x.shape(), from, to, like(x)));
  }
};

struct RandomIntegers : RandomOp {
  static constexpr const char* name = "random";
  static constexpr Batching batching = Batching::elementwise;
  int64_t from;
  std::optional<int64_t> to;

  void update(const Tensor& x) const {
    // As in PyTorch, without bounds or anything to draw the dtype does not matter.
    if (x.numel() == 0 && from == 0 && !to) return;
    x.copy_(detail::draw_integers("random_", x.shape(), from, to, like(x)));
  }
};

struct Exponential : RandomOp {
  static constexpr const char* name = "exponential";
  static constexpr Batching batching = Batching::elementwise;
  double rate;

  void update(const Tensor& x) const {
    RETAPE_CHECK(x.is_floating_point(), DTypeError, "exponential_: it is not defined for {}",
                 x.dtype());
    RETAPE_CHECK(rate > 0, ValueError, "exponential_: lambd must be positive, got {}", rate);
    // The 24 bits of a float32 would leave gaps near zero, and end the tail at 17.
    const Tensor fractions =
        detail::draw_uniform("exponential_", x.shape(), 0, 1, {generator, float64, x.device()});
    x.copy_(fractions.clamp_min_(0x1p-54).log_().div_(-rate));
  }
};

/// A sample in float64 for each of the parameters, which cannot be negative.
template <class Table>
Tensor sample_for_each(const Table& kernel, const char* op, const Tensor& parameters,
                       Generator* generator) {
  RETAPE_CHECK(parameters.is_floating_point(), DTypeError,
               "{}: the parameters must be floating-point, got {}", op, parameters.dtype());
  Tensor values = empty(parameters.shape(), {float64, parameters.device()}).copy_(parameters);
  if (values.numel() > 0) kernel.on(values)(values, generator ? *generator : default_generator());
  return values;
}

struct Poisson : RandomOp {
  static constexpr const char* name = "poisson";
  static constexpr Batching batching = Batching::elementwise;

  Tensor forward(const Tensor& rates) const {
    if (rates.is_floating_point()) check_values(rates >= 0, "poisson: a rate is negative or NaN");
    return sample_for_each(kernels::poisson, name, rates, generator).to(rates.dtype());
  }
};

struct StandardGamma {
  static constexpr const char* name = "gamma_draw";
  static constexpr bool gives_constants = true;
  static constexpr bool random = true;
  static constexpr Batching batching = Batching::elementwise;
  Generator* generator;

  Tensor forward(const Tensor& concentration) const {
    const Tensor values = sample_for_each(kernels::standard_gamma, name, concentration, generator);
    const DType dtype = concentration.dtype();
    const double least = dtype == float64 ? 0x1p-1022 : dtype == float16 ? 0x1p-14 : 0x1p-126;
    return where(concentration > 0, values.clamp_min_(least).to(dtype), NAN);
  }
};

/// Gives a sample of StandardGamma its derivative. That has none of its own, and throws if asked.
struct GammaQuantile {
  static constexpr const char* name = "gamma_quantile";
  static constexpr Batching batching = Batching::elementwise;

  static Tensor forward(const Tensor& /*concentration*/, const Tensor& sample) {
    return sample.clone();
  }
  static void save(Saver& saver) {
    saver.input(0);
    saver.input(1);
  }
  static TensorList backward(const Context& c) {
    return {c.grad() * detail::slope_of_gamma_sample(c.input(0), c.input(1)), Tensor()};
  }
  static TensorList tangent(const TangentContext& t) {
    return t.of(0) * detail::slope_of_gamma_sample(t.input(0), t.input(1));
  }
};

struct Normal : RandomOp {
  static constexpr const char* name = "normal";
  static constexpr Batching batching = Batching::elementwise;

  Tensor forward(const Tensor& mean, const Tensor& std) const {
    RETAPE_CHECK(!std.is_complex(), DTypeError, "normal: the standard deviation cannot be {}",
                 std.dtype());
    check_values(std >= 0, "normal: a standard deviation is negative or NaN");
    const Tensor& model = mean.impl().is_number ? std : mean;
    const DType dtype = model.impl().is_number ? get_default_dtype() : model.dtype();
    const Tensor noise =
        detail::draw_normal(name, detail::broadcast_shapes(name, mean.shape(), std.shape()), 0, 1,
                            {generator, detail::widened(dtype), model.device()});
    return noise.mul_(std).add_(mean).to(dtype);
  }
  void update(const Tensor& x, const Tensor& mean, const Tensor& std) const {
    x.copy_(detail::draw_normal("normal_", x.shape(), mean.item<double>(), std.item<double>(),
                                like(x)));
  }
};

struct Bernoulli : RandomOp {
  static constexpr const char* name = "bernoulli";
  static constexpr Batching batching = Batching::elementwise;

  Tensor forward(const Tensor& p) const {
    return p.numel() == 0 ? empty_like(p) : successes(name, p, p).to(p.dtype());
  }
  void update(const Tensor& x, const Tensor& p) const {
    RETAPE_CHECK(!x.is_complex(), DTypeError, "bernoulli_: it is not defined for {}", x.dtype());
    RETAPE_CHECK(detail::broadcasts_to(p.shape(), x.shape()), ShapeError,
                 "bernoulli_: probabilities of shape {} do not broadcast to the tensor's shape {}",
                 p.shape(), x.shape());
    x.copy_(successes("bernoulli_", x, p.impl().is_number ? p.to(float64) : p));
  }

  Tensor successes(const char* op, const Tensor& x, const Tensor& p) const {
    RETAPE_CHECK(p.is_floating_point(), DTypeError,
                 "{}: probabilities must be floating-point, got {}", op, p.dtype());
    check_values((p >= 0) & (p <= 1), "bernoulli: probabilities must lie between 0 and 1", [&] {
      detail::fail<ValueError>("{}: probabilities must lie between 0 and 1", op);
    });
    if (p.dtype() == float64) {
      return detail::draw_uniform(op, x.shape(), 0, 1, {generator, float64, x.device()}) < p;
    }
    Tensor values = empty(x.shape(), {float32, x.device()}).copy_(p);
    if (values.numel() > 0) {
      kernels::bernoulli.on(values)(values, generator ? *generator : default_generator());
    }
    return values;
  }
};

/// Each row in float64 and with 1 as its largest weight, so that sums stay finite.
Tensor relative_weights(const Tensor& x) {
  const Tensor weights = x.detach().to(float64);
  check_values((weights >= 0) & (weights < HUGE_VAL),
               "multinomial: a weight is negative, infinite or NaN");
  const Tensor largest = weights.amax(-1, {.keepdim = true});
  check_values(largest > 0, "multinomial: the weights of a row are all zero");
  return weights / largest;
}

/// The exponential race: each category gets an exponentially distributed time with its weight as
/// the rate, and the earliest ones are the sample.
Tensor winners(const Tensor& x, const Tensor& weights, int64_t count, const RandomOptions& draws) {
  if (count > 1) {
    check_values((x > 0).sum(-1) >= count,
                 "multinomial: a row has fewer weights above zero than samples to draw without "
                 "replacement");
  }
  // A uniform of 0 would make a possible category as late as an impossible one. So would a weight
  // that underflows beside the largest, which only float64 has the range for.
  const Tensor times = -rand(x.shape(), draws).clamp_min_(0x1p-54).log_();
  const bool may_underflow = count > 1 && x.dtype() == float64;
  return (may_underflow ? x.detach().log() - times.log() : weights / times).topk(count).indices;
}

}  // namespace

const Tensor& Tensor::uniform_(double from, double to, const GeneratorOptions& options) const {
  return call_in_place(Uniform{{options.generator}, from, to}, *this);
}

const Tensor& Tensor::random_(int64_t from, std::optional<int64_t> to,
                              const GeneratorOptions& options) const {
  return call_in_place(RandomIntegers{{options.generator}, from, to}, *this);
}

const Tensor& Tensor::random_(std::optional<int64_t> to, const GeneratorOptions& options) const {
  return random_(0, to, options);
}

const Tensor& Tensor::exponential_(double lambd, const GeneratorOptions& options) const {
  return call_in_place(Exponential{{options.generator}, lambd}, *this);
}

Tensor poisson(const Tensor& rates, const GeneratorOptions& options) {
  return call(Poisson{{options.generator}}, rates);
}

Tensor detail::standard_gamma(const Tensor& concentration, const GeneratorOptions& options) {
  const Tensor sample = call(StandardGamma{options.generator}, concentration);
  return is_differentiated(concentration) ? call(GammaQuantile(), concentration, sample) : sample;
}

const Tensor& Tensor::normal_(double mean, double std, const GeneratorOptions& options) const {
  return call_in_place(Normal{{options.generator}}, *this, *Operand(mean), *Operand(std));
}

Tensor normal(const Operand& mean, const Operand& std, const GeneratorOptions& options) {
  return call(Normal{{options.generator}}, *mean, *std);
}

Tensor Tensor::bernoulli(const GeneratorOptions& options) const {
  return call(Bernoulli{{options.generator}}, *this);
}

const Tensor& Tensor::bernoulli_(const Operand& p, const GeneratorOptions& options) const {
  return call_in_place(Bernoulli{{options.generator}}, *this, *p);
}

Tensor Tensor::multinomial(int64_t num_samples, const MultinomialOptions& options) const {
  const auto body = [=](const Tensor& x) -> Tensor {
    RETAPE_CHECK(x.dim() == 1 || x.dim() == 2, ShapeError,
                 "multinomial: expected weights in 1 or 2 dims, got shape {}", x.shape());
    RETAPE_CHECK(x.is_floating_point(), DTypeError,
                 "multinomial: the weights must be floating-point, got {}", x.dtype());
    RETAPE_CHECK(num_samples > 0, ValueError,
                 "multinomial: the number of samples must be positive, got {}", num_samples);
    RETAPE_CHECK(x.size(-1) >= (options.replacement ? 1 : num_samples), ShapeError,
                 "multinomial: {} samples cannot be drawn from {} categories{}", num_samples,
                 x.size(-1), options.replacement ? "" : " without replacement");
    const Tensor weights = relative_weights(x);
    const RandomOptions draws{options.generator, float64, x.device()};
    if (!options.replacement) return winners(x, weights, num_samples, draws);
    Shape samples = x.shape();
    samples.back() = num_samples;
    const Tensor ends = weights.cumsum(-1);
    return searchsorted(ends, rand(samples, draws) * ends.slice(-1, -1), {.right = true});
  };
  return detail::composed<"multinomial">(body, *this);
}

void detail::register_sampling_ops() {
  const OpFamily family("random");
  family.add<Uniform, Normal, Bernoulli, RandomIntegers, Exponential, Poisson, StandardGamma>();
  family.add_composites({"multinomial"});
}

}  // namespace retape
