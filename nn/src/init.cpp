#include "retape/nn/init.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "retape/autograd/grad_mode.h"
#include "retape/core/layout.h"
#include "retape/ops/creation.h"
#include "retape/ops/linalg.h"
#include "retape/ops/operators.h"
#include "retape/ops/random.h"

namespace retape::nn::init {
namespace {

struct Fans {
  double in;
  double out;
};

Fans fans_of(std::string_view op, const Tensor& weight) {
  RETAPE_CHECK(weight.dim() >= 2, ShapeError, "{}: expected at least 2 dims, got shape {}", op,
               weight.shape());
  const auto kernel =
      static_cast<double>(detail::checked_numel(op, weight.shape().sublist(2, weight.dim())));
  return {static_cast<double>(weight.size(1)) * kernel,
          static_cast<double>(weight.size(0)) * kernel};
}

// The fans of an empty weight may be zero, and any deviation suits it.
double xavier_deviation(std::string_view op, const Tensor& weight, double gain) {
  const Fans fans = fans_of(op, weight);
  return gain * std::sqrt(2 / std::max(fans.in + fans.out, 1.0));
}

double kaiming_deviation(std::string_view op, const Tensor& weight, const KaimingOptions& options) {
  const Fans fans = fans_of(op, weight);
  const double fan = options.mode == FanMode::fan_in ? fans.in : fans.out;
  return calculate_gain(options.nonlinearity, options.a) / std::sqrt(std::max(fan, 1.0));
}

Tensor uniform_with_deviation(const Tensor& tensor, double deviation, Generator* generator) {
  const double bound = std::numbers::sqrt3 * deviation;
  return uniform_(tensor, -bound, bound, {generator});
}

Tensor overwrite(const Tensor& tensor, const Tensor& values) {
  const NoGrad off;
  return tensor.copy_(values);
}

void check_real(std::string_view op, const Tensor& tensor) {
  RETAPE_CHECK(tensor.is_floating_point(), DTypeError,
               "{}: expected a floating-point tensor, got {}", op, tensor.dtype());
}

void check_matrix(std::string_view op, const Tensor& tensor) {
  RETAPE_CHECK(tensor.dim() == 2, ShapeError, "{}: expected 2 dims, got shape {}", op,
               tensor.shape());
}

// Far from the mean, the inverse of the normal distribution function loses its precision.
constexpr double far_tail = 4;

/// Standard normal numbers between two bounds, the lower far in the tail. It draws from the density
/// x exp(-x² / 2), which has an inverse, and keeps each x with probability low / x.
Tensor normal_tail(double low, double high, const Shape& shape, const RandomOptions& options) {
  const double mass = std::expm1(-(high - low) * (high + low) / 2);
  const auto draw = [&] {
    return low * (1 - 2 / low / low * (mass * rand(shape, options)).log1p()).sqrt();
  };
  const auto rejects = [&](const Tensor& x) { return x * rand(shape, options) > low; };
  Tensor values = draw();
  for (Tensor pending = rejects(values); pending.any().item<bool>();) {
    values = draw().where(pending, values);
    pending = pending.logical_and(rejects(values));
  }
  return values;
}

Tensor normal_between(double low, double high, const Shape& shape, const RandomOptions& options) {
  if (low > far_tail) return normal_tail(low, high, shape, options);
  if (high < -far_tail) return -normal_tail(-high, -low, shape, options);
  const double first = std::erf(low / std::numbers::sqrt2);
  const double last = std::erf(high / std::numbers::sqrt2);
  const double inside = std::nextafter(1.0, 0.0);
  const Tensor levels = (first + (last - first) * rand(shape, options)).clamp(-inside, inside);
  return levels.erfinv() * std::numbers::sqrt2;
}

}  // namespace

double calculate_gain(Nonlinearity nonlinearity, std::optional<double> param) {
  const double slope = param.value_or(0.01);
  switch (nonlinearity) {
    case Nonlinearity::tanh: return 5.0 / 3;
    case Nonlinearity::relu: return std::numbers::sqrt2;
    case Nonlinearity::leaky_relu: return std::sqrt(2 / (1 + slope * slope));
    case Nonlinearity::selu: return 0.75;
    default: return 1;
  }
}

Tensor constant_(const Tensor& tensor, const Scalar& value) {
  const NoGrad off;
  return tensor.fill_(value);
}

Tensor zeros_(const Tensor& tensor) { return constant_(tensor, 0); }

Tensor ones_(const Tensor& tensor) { return constant_(tensor, 1); }

Tensor eye_(const Tensor& tensor) {
  check_matrix("eye_", tensor);
  return overwrite(tensor, eye(tensor.size(0), tensor.size(1), tensor.options()));
}

Tensor dirac_(const Tensor& tensor, int64_t groups) {
  RETAPE_CHECK(tensor.dim() >= 3 && tensor.dim() <= 5, ShapeError,
               "dirac_: expected 3 to 5 dims, got shape {}", tensor.shape());
  RETAPE_CHECK(groups > 0 && tensor.size(0) % groups == 0, ValueError,
               "dirac_: groups must be positive and divide {} channels, got {}", tensor.size(0),
               groups);
  if (tensor.numel() == 0) return tensor;
  Tensor centre = zeros_(tensor).detach();
  while (centre.dim() > 2) centre = centre.select(2, centre.size(2) / 2);
  centre.unflatten(0, {groups, -1}).diagonal(0, 1, 2).fill_(1);
  return tensor;
}

Tensor uniform_(const Tensor& tensor, double a, double b, const GeneratorOptions& options) {
  const Tensor values = tensor.detach();
  (values.is_complex() ? values.view_as_real() : values).uniform_(a, b, options);
  return tensor;
}

Tensor normal_(const Tensor& tensor, double mean, double std, const GeneratorOptions& options) {
  const NoGrad off;
  return tensor.normal_(mean, std, options);
}

Tensor trunc_normal_(const Tensor& tensor, const TruncNormalOptions& options) {
  const auto [mean, deviation, a, b, generator] = options;
  check_real("trunc_normal_", tensor);
  RETAPE_CHECK(std::isfinite(mean) && std::isfinite(deviation) && deviation > 0 && a < b,
               ValueError,
               "trunc_normal_: expected a finite mean, a positive std and a < b, got mean {}, std "
               "{}, a {} and b {}",
               mean, deviation, a, b);
  const Tensor standard = normal_between((a - mean) / deviation, (b - mean) / deviation,
                                         tensor.shape(), {generator, float64, tensor.device()});
  return overwrite(tensor, (standard * deviation + mean).clamp(a, b));
}

Tensor xavier_uniform_(const Tensor& tensor, const GainOptions& options) {
  return uniform_with_deviation(tensor, xavier_deviation("xavier_uniform_", tensor, options.gain),
                                options.generator);
}

Tensor xavier_normal_(const Tensor& tensor, const GainOptions& options) {
  return normal_(tensor, 0, xavier_deviation("xavier_normal_", tensor, options.gain),
                 {options.generator});
}

Tensor kaiming_uniform_(const Tensor& tensor, const KaimingOptions& options) {
  return uniform_with_deviation(tensor, kaiming_deviation("kaiming_uniform_", tensor, options),
                                options.generator);
}

Tensor kaiming_normal_(const Tensor& tensor, const KaimingOptions& options) {
  return normal_(tensor, 0, kaiming_deviation("kaiming_normal_", tensor, options),
                 {options.generator});
}

Tensor orthogonal_(const Tensor& tensor, const GainOptions& options) {
  check_real("orthogonal_", tensor);
  const auto columns = static_cast<int64_t>(fans_of("orthogonal_", tensor).in);
  const int64_t rows = tensor.size(0);
  // This runs on the host, so that one seed gives one result on every device.
  const auto [q, r] = linalg::qr(randn({std::max(rows, columns), std::min(rows, columns)},
                                       {options.generator, float64, Device()}));
  // With the signs that make R's diagonal positive, every Q is as likely as any other.
  const Tensor tall = q * r.diagonal().sign() * options.gain;
  return overwrite(tensor, (rows >= columns ? tall : tall.t()).reshape(tensor.shape()));
}

Tensor sparse_(const Tensor& tensor, double sparsity, const SparseOptions& options) {
  check_matrix("sparse_", tensor);
  RETAPE_CHECK(sparsity >= 0 && sparsity <= 1, ValueError,
               "sparse_: sparsity must be between 0 and 1, got {}", sparsity);
  normal_(tensor, 0, options.std, {options.generator});
  const Tensor ranks =
      rand(tensor.shape(), {options.generator, float64, tensor.device()}).argsort(0);
  const auto zeros =
      static_cast<int64_t>(std::ceil(sparsity * static_cast<double>(tensor.size(0))));
  tensor.detach().masked_fill_(ranks < zeros, 0);
  return tensor;
}

}  // namespace retape::nn::init
