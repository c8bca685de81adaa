#include "parameters.h"

#include <string>

#include "retape/core/layout.h"
#include "retape/ops/check_values.h"
#include "retape/ops/interceptor.h"

namespace retape::detail {
namespace {

bool is_number(const Tensor& parameter) { return parameter.impl().is_number; }

double smallest_number(DType dtype) {
  switch (dtype) {
    case float16: return 0x1p-24;
    case bfloat16: return 0x1p-133;
    case float32: return 0x1p-149;
    default: return 0x1p-1074;
  }
}

std::string text_of(const Tensor& element) {
  if (!element.is_floating_point()) return fmt::format("{}", element.item<int64_t>());
  return element.dtype() == float64 ? fmt::format("{}", element.item<double>())
                                    : fmt::format("{}", element.item<float>());
}

}  // namespace

std::pair<Tensor, Tensor> as_floats(std::string_view family, const Tensor& a, const Tensor& b) {
  DType dtype = bool_;
  std::optional<Device> device;
  for (const Tensor& parameter : {a, b}) {
    RETAPE_CHECK(parameter.defined(), ValueError, "{}: a parameter is undefined", family);
    RETAPE_CHECK(!parameter.is_complex(), DTypeError, "{}: the parameters must be real, got {}",
                 family, parameter.dtype());
    if (is_number(parameter)) continue;
    RETAPE_CHECK(!device || *device == parameter.device(), DeviceError,
                 "{}: the parameters are on {} and {}; move one with to()", family, a.device(),
                 b.device());
    device = parameter.device();
    dtype = promote_types(dtype, parameter.dtype());
  }
  if (!is_floating_point(dtype)) dtype = get_default_dtype();
  const auto converted = [&](const Tensor& parameter) {
    if (is_number(parameter)) return full({}, parameter.item(), {dtype, device});
    if (parameter.dtype() == dtype || !parameter.requires_grad()) return parameter.to(dtype);
    // The copy would not follow an optimiser's step. This clamp changes nothing, but it saves the
    // parameter, so a backward through the stale copy throws.
    return parameter.clamp_min(-infinity).to(dtype);
  };
  return {converted(a), converted(b)};
}

Tensor as_floats(std::string_view family, const Tensor& parameter) {
  return as_floats(family, parameter, parameter).first;
}

std::pair<Tensor, Tensor> as_batch(std::string_view family, const Tensor& a, const Tensor& b) {
  const auto [first, second] = as_floats(family, a, b);
  const Shape shape = broadcast_shapes(family, first.shape(), second.shape());
  return {first.shape() == shape ? first : first.expand(shape),
          second.shape() == shape ? second : second.expand(shape)};
}

Tensor probs_or_logits(std::string_view family, const Tensor& probs, const Tensor& logits) {
  RETAPE_CHECK(probs.defined() != logits.defined(), ValueError,
               "{}: give either probs or logits, got {}", family,
               probs.defined() ? "both" : "neither");
  return probs.defined() ? probs : logits;
}

void require(std::string_view family, std::string_view rule, const Tensor& holds,
             const Tensor& values) {
  check_values(holds, "a distribution has a bad parameter, or a value outside its support", [&] {
    auto position = holds.to(uint8).argmin().item<int64_t>();
    const Tensor culprit = values.detach().expand(holds.shape()).flatten().select(0, position);
    Shape index = holds.shape();
    for (int64_t dim = holds.dim() - 1; dim >= 0; --dim) {
      index[dim] = position % holds.size(dim);
      position /= holds.size(dim);
    }
    fail<ValueError>("{}: {}, got {}{}", family, rule, text_of(culprit),
                     index.empty() ? "" : " at index " + brief(index));
  });
}

void require_positive(std::string_view family, std::string_view name, const Tensor& parameter) {
  require(family, fmt::format("{} must be positive", name), parameter > 0, parameter);
}

void require_number(std::string_view family, std::string_view name, const Tensor& parameter) {
  require(family, fmt::format("{} must be a number", name), ~parameter.isnan(), parameter);
}

double epsilon(DType dtype) {
  switch (dtype) {
    case float16: return 0x1p-10;
    case bfloat16: return 0x1p-7;
    case float32: return 0x1p-23;
    default: return 0x1p-52;
  }
}

double least_normal(DType dtype) { return smallest_number(dtype) / epsilon(dtype); }

Tensor moved_to(const Tensor& x, const Tensor& moved) {
  return is_differentiated(x) ? moved + (x - x.detach()) : moved;
}

Tensor sum_of_last(const Tensor& x, int64_t count) {
  return count == 0 ? x : x.flatten(x.dim() - count).sum(-1);
}

Tensor exponential_noise(const Tensor& model, const Shape& shape, const GeneratorOptions& options) {
  return empty(shape, {model.dtype(), model.device()}).exponential_(1, options);
}

Tensor clamp_probs(const Tensor& probs) {
  const double margin = epsilon(probs.dtype());
  return probs.clamp(margin, 1 - margin);
}

Tensor just_below(const Tensor& x) {
  // The step is between 5/8 and 5/4 of the gap to the next number down, so it rounds to that gap.
  const Tensor step = x.abs() * (0.625 * epsilon(x.dtype()));
  return x - step.clamp_min(smallest_number(x.dtype()));
}

Tensor across_batch(const Tensor& outcomes, const Shape& batch_shape, bool expand) {
  const Tensor column = outcomes.view(joined(-1, Shape::filled(batch_shape.size(), 1)));
  return expand ? column.expand(joined(-1, batch_shape)) : column;
}

}  // namespace retape::detail
