// Tensors of evenly spaced numbers.

#include <cmath>
#include <complex>
#include <type_traits>
#include <utility>

#include "creation/finish.h"
#include "families.h"
#include "retape/autograd/thread_state.h"
#include "retape/kernels/pointwise.h"
#include "retape/ops/attributes.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using detail::as_leaf;

int64_t integer_steps(int64_t start, int64_t end, int64_t step) {
  // Unsigned, since the distance may not fit in int64.
  const auto distance = [](int64_t a, int64_t b) {
    return a < b ? static_cast<uint64_t>(b) - a : static_cast<uint64_t>(a) - b;
  };
  const uint64_t steps = start == end ? 0 : (distance(start, end) - 1) / distance(0, step) + 1;
  RETAPE_CHECK(steps <= INT64_MAX, ShapeError, "arange: {} elements are too many", steps);
  return static_cast<int64_t>(steps);
}

struct Arange {
  static constexpr const char* name = "arange";
  static constexpr bool gives_constants = true;
  Scalar start;
  Scalar end;
  Scalar step;
  TensorOptions options;

  Tensor forward() const {
    const bool whole =
        !is_inexact(start.dtype()) && !is_inexact(end.dtype()) && !is_inexact(step.dtype());
    const DType dtype = options.dtype.value_or(whole ? int64 : get_default_dtype());
    RETAPE_CHECK(is_integer(dtype) || is_floating_point(dtype), DTypeError,
                 "arange: it is not defined for {}", dtype);
    const double steps = (end.to<double>() - start.to<double>()) / step.to<double>();
    RETAPE_CHECK(steps >= 0 && steps < 0x1p63, ValueError,
                 "arange: steps of {} do not lead from {} to {}", step, start, end);
    const int64_t count =
        whole ? integer_steps(start.to<int64_t>(), end.to<int64_t>(), step.to<int64_t>())
              : static_cast<int64_t>(std::ceil(steps));
    const Tensor wide = empty(count, {is_integer(dtype) ? int64 : float64, options.device});
    if (count > 0) kernels::arange.on(wide)(wide, start, step);
    return wide.to(dtype);
  }
  void attributes(AttributeVisitor& a) const {
    a("start", start);
    a("step", step);
  }
};

DType spaced_dtype(const char* op, const Scalar& start, const Scalar& end, int64_t steps,
                   std::optional<DType> asked) {
  const bool complex_ends = is_complex(start.dtype()) || is_complex(end.dtype());
  const DType dtype =
      asked.value_or(complex_ends ? to_complex(get_default_dtype()) : get_default_dtype());
  RETAPE_CHECK((dtype != bool_ || steps <= 1) && (is_complex(dtype) || !complex_ends), DTypeError,
               "{}: {} cannot hold the numbers from {} to {}", op, dtype, start, end);
  RETAPE_CHECK(steps >= 0, ValueError, "{}: the number of steps cannot be negative, got {}", op,
               steps);
  return dtype;
}

/// The number that an element of the dtype holds for `number`.
Scalar rounded(const char* op, const Scalar& number, DType dtype) {
  number.check_fits(op, dtype);
  std::complex<double> element;
  number.store(dtype, &element);
  return Scalar::load(dtype, &element);
}

/// Each half counts from its own end, which makes both ends exact and the whole symmetric.
void fill_from_both_ends(const Tensor& result, double start, double end) {
  if (std::isinf(end - start) && std::isfinite(start) && std::isfinite(end)) {
    fill_from_both_ends(result, start / 2, end / 2);
    result.mul_(2);
    return;
  }
  const int64_t steps = result.numel();
  const double step = (end - start) / static_cast<double>(steps - 1);
  const Tensor half = empty(steps - steps / 2, {float64, result.device()});
  kernels::arange.on(half)(half, start, step);
  result.slice(0, 0, steps / 2).copy_(half.slice(0, 0, steps / 2));
  kernels::arange.on(half)(half, end, -step);
  result.slice(0, steps / 2).copy_(half.to(result.dtype()).flip(0));
}

struct Linspace {
  static constexpr const char* name = "linspace";
  static constexpr bool gives_constants = true;
  Scalar start;
  Scalar end;
  int64_t steps;
  TensorOptions options;

  Tensor forward() const {
    const DType dtype = spaced_dtype(name, start, end, steps, options.dtype);
    if (steps == 1) start.check_fits(name, dtype);
    if (steps <= 1) return full(steps, steps == 1 ? start : 0, {dtype, options.device});
    const auto first = rounded(name, start, dtype).to<std::complex<double>>();
    const auto last = rounded(name, end, dtype).to<std::complex<double>>();
    Tensor result = empty(steps, {dtype, options.device});
    fill_from_both_ends(result.real(), first.real(), last.real());
    if (is_complex(dtype)) fill_from_both_ends(result.imag(), first.imag(), last.imag());
    return result;
  }
};

/// Reads its ends on the host. As an op it lets vmap do that for each sample, and forward mode
/// refuse a tangent.
template <class Options>
struct SpacedBetween {
  static constexpr bool is_log = std::is_same_v<Options, LogspaceOptions>;
  static constexpr const char* name = is_log ? "logspace" : "linspace";
  static constexpr bool no_derivative = true;
  static constexpr bool internal = true;
  static constexpr bool mixes_devices = true;
  int64_t steps;
  Options options;

  static Tensor of(const Tensor& start, const Tensor& end, int64_t steps, Options options) {
    for (const Tensor* point : {&start, &end}) {
      RETAPE_CHECK(point->dim() == 0, ShapeError,
                   "{}: an end must be a number or 0-d, got shape {}", name, point->shape());
      RETAPE_CHECK(!point->requires_grad(), AutogradError,
                   "{}: no gradient reaches the ends; detach them", name);
    }
    const bool requires_grad = std::exchange(options.requires_grad, false);
    const SpacedBetween op{steps, options};
    const bool has_tensor = !start.impl().is_number || !end.impl().is_number;
    const bool is_transformed = has_tensor && detail::thread_state.transforms.has_levels();
    return as_leaf(is_transformed ? call(op, start, end) : op.forward(start, end), requires_grad);
  }

  Tensor forward(const Tensor& start, const Tensor& end) const {
    if constexpr (is_log) {
      return logspace(start.item(), end.item(), steps, options);
    } else {
      return linspace(start.item(), end.item(), steps, options);
    }
  }
};

}  // namespace

Tensor detail::linspace_between(const Tensor& start, const Tensor& end, int64_t steps,
                                const TensorOptions& options) {
  return SpacedBetween<TensorOptions>::of(start, end, steps, options);
}

Tensor detail::logspace_between(const Tensor& start, const Tensor& end, int64_t steps,
                                const LogspaceOptions& options) {
  return SpacedBetween<LogspaceOptions>::of(start, end, steps, options);
}

Tensor arange(const Scalar& start, const Scalar& end, const Scalar& step,
              const TensorOptions& options) {
  return as_leaf(call(Arange{start, end, step, options}), options.requires_grad);
}

Tensor linspace(const Scalar& start, const Scalar& end, int64_t steps,
                const TensorOptions& options) {
  return as_leaf(call(Linspace{start, end, steps, options}), options.requires_grad);
}

Tensor logspace(const Scalar& start, const Scalar& end, int64_t steps,
                const LogspaceOptions& options) {
  const DType dtype = spaced_dtype("logspace", start, end, steps, options.dtype);
  const auto held = [&](const Scalar& x) { return steps > 1 ? rounded("logspace", x, dtype) : x; };
  const Tensor exponents = linspace(held(start), held(end), steps,
                                    {is_complex(dtype) ? complex128 : float64, options.device});
  return as_leaf(pow(options.base, exponents).to(dtype), options.requires_grad);
}

void detail::register_range_ops() {
  OpFamily("creation").add<Arange, Linspace>().add_composites({"logspace"});
}

}  // namespace retape
