#include "retape/diagnostics/gradcheck.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "reals.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"

namespace retape::detail {
namespace {

using Role = GradcheckElement::Role;
using Tensors = std::vector<Tensor>;

constexpr size_t most_reported = 8;

bool wants_grad(const Tensor& tensor) { return tensor.defined() && tensor.requires_grad(); }

Tensors requiring_grad(const Tensors& tensors) {
  Tensors chosen;
  std::ranges::copy_if(tensors, std::back_inserter(chosen), wants_grad);
  return chosen;
}

void check_arguments(std::string_view op, const Tensors& inputs, const GradcheckOptions& options) {
  RETAPE_CHECK(std::ranges::any_of(inputs, wants_grad), ValueError,
               "{}: no input requires grad, so there is nothing to check; make the inputs with "
               "{{.requires_grad = true}}",
               op);
  RETAPE_CHECK(options.eps > 0 && std::isfinite(options.eps), ValueError,
               "{}: eps must be positive and finite, got {}", op, options.eps);
  RETAPE_CHECK(options.atol >= 0 && options.rtol >= 0, ValueError,
               "{}: atol and rtol must be at least 0, got {} and {}", op, options.atol,
               options.rtol);
}

/// A leaf in double precision that holds `values` and stands in for `input`.
Tensor stand_in(const Tensor& input, const Tensor& values) {
  DType dtype = input.dtype();
  if (is_inexact(dtype)) dtype = is_complex(dtype) ? complex128 : float64;
  // Elements that share a cell could not be moved one at a time.
  const Strides strides = may_overlap_itself(input.shape(), input.stride())
                              ? contiguous_strides(input.shape())
                              : input.stride();
  const Tensor cells = zeros(extent(input.shape(), strides), {dtype, input.device()});
  return alias(cells, input.shape(), strides, 0)
      .copy_(values.detach())
      .requires_grad_(input.requires_grad());
}

// Each call of the function gets its own, since it may write to those that require no grad.
Tensors stand_ins(const Tensors& inputs) {
  Tensors copies;
  for (const Tensor& input : inputs) {
    copies.push_back(input.defined() ? stand_in(input, input) : Tensor());
  }
  return copies;
}

/// How many tolerances apart the two values are. NaN counts as furthest.
double severity(const GradcheckMismatch& mismatch) {
  const double gap = std::abs(mismatch.analytical - mismatch.numerical);
  if (!std::isfinite(gap)) return std::numeric_limits<double>::infinity();
  return mismatch.tolerance > 0 ? gap / mismatch.tolerance : gap;
}

/// Compares a function's Jacobian by backward with the one by central differences.
class JacobianCheck {
 public:
  JacobianCheck(CheckedFunction function, const Tensors& inputs, const GradcheckOptions& options)
      : function_(function),
        options_(options),
        point_(stand_ins(inputs)),
        arguments_(stand_ins(point_)),
        outputs_(function(arguments_)) {
    for (const Tensor& output : outputs_) output_reals_ += real_count(output);
  }

  GradcheckReport run() {
    const Tensor jacobian = by_backward();
    const auto* analytical = jacobian.data_ptr<double>();
    for (size_t i = 0; i < point_.size(); ++i) {
      for (int64_t x = 0; wants_grad(point_[i]) && x < real_count(point_[i]); ++x) {
        compare(i, x, analytical, by_differences(i, x));
        analytical += output_reals_;
      }
    }
    if (report_.failed > 0) add_hints();
    return report_;
  }

 private:
  /// A row for each real number of the inputs that require grad, a column for each of the outputs.
  Tensor by_backward() const {
    const Tensors leaves = requiring_grad(arguments_);
    int64_t rows = 0;
    for (const Tensor& leaf : leaves) rows += real_count(leaf);
    Tensor jacobian = zeros({rows, output_reals_}, {.dtype = float64, .device = "cpu"});
    auto* column = jacobian.data_ptr<double>();
    for (const Tensor& output : outputs_) {
      for (int64_t y = 0; y < real_count(output); ++y, ++column) {
        if (output.requires_grad()) fill_column(column, leaves, output, y);
      }
    }
    return jacobian;
  }

  void fill_column(double* column, const Tensors& leaves, const Tensor& output, int64_t y) const {
    std::vector<double> seed(real_count(output));
    seed[y] = 1;
    const Tensors grads = autograd::grad(
        {output}, leaves,
        {.grad_outputs = {from_reals(seed, output)}, .retain_graph = true, .allow_unused = true});
    int64_t first_row = 0;
    for (size_t i = 0; i < leaves.size(); ++i) {
      int64_t row = first_row;
      for (const double value : to_reals(grads[i])) column[output_reals_ * row++] = value;
      first_row += real_count(leaves[i]);
    }
  }

  /// The derivatives of all the outputs by real number `x` of input `i`.
  std::vector<double> by_differences(size_t i, int64_t x) const {
    std::vector<double> reals = to_reals(point_[i]);
    const double high = reals[x] + options_.eps;
    const double low = reals[x] - options_.eps;
    reals[x] = high;
    std::vector<double> slopes = outputs_with(i, reals);
    reals[x] = low;
    const std::vector<double> below = outputs_with(i, reals);
    for (size_t y = 0; y < slopes.size(); ++y) slopes[y] = (slopes[y] - below[y]) / (high - low);
    return slopes;
  }

  std::vector<double> outputs_with(size_t i, const std::vector<double>& input_reals) const {
    Tensors arguments = stand_ins(point_);
    arguments[i] = stand_in(point_[i], from_reals(input_reals, point_[i]));
    const Tensors outputs = function_(arguments);
    RETAPE_CHECK(std::ranges::equal(outputs, outputs_, {}, real_count, real_count), ShapeError,
                 "gradcheck: moving an element of input {} by {} changes the size of the outputs, "
                 "so they have no derivative here; check at another point",
                 i, options_.eps);
    std::vector<double> all;
    for (const Tensor& output : outputs) {
      std::ranges::copy(to_reals(output), std::back_inserter(all));
    }
    return all;
  }

  void compare(size_t i, int64_t x, const double* analytical, const std::vector<double>& slopes) {
    const double* numerical = slopes.data();
    for (size_t k = 0; k < outputs_.size(); ++k) {
      for (int64_t y = 0; y < real_count(outputs_[k]); ++y, ++analytical, ++numerical) {
        ++report_.compared;
        const double tolerance = options_.atol + options_.rtol * std::abs(*numerical);
        const double gap = std::abs(*analytical - *numerical);
        if (std::isfinite(gap) && gap <= tolerance) continue;
        record({.output = element(Role::output, outputs_, k, y),
                .input = element(Role::input, point_, i, x),
                .analytical = *analytical,
                .numerical = *numerical,
                .tolerance = tolerance});
      }
    }
  }

  static GradcheckElement element(Role role, const Tensors& list, size_t tensor, int64_t real) {
    GradcheckElement located = locate_real(list[tensor], real);
    located.role = role;
    located.tensor = static_cast<int64_t>(tensor);
    return located;
  }

  void record(const GradcheckMismatch& mismatch) {
    ++report_.failed;
    std::vector<GradcheckMismatch>& worst = report_.worst;
    worst.insert(std::ranges::upper_bound(worst, severity(mismatch), std::greater(), severity),
                 mismatch);
    if (worst.size() > most_reported) worst.pop_back();
  }

  void add_hints() {
    const Tensor& output = outputs_[report_.worst.front().output.tensor];
    if (to_real(output.dtype()) != float64) {
      report_.hints.push_back(
          fmt::format("the function turns float64 into {}, which may be too coarse for steps of {}",
                      brief(output.dtype()), options_.eps));
    }
    if (!output.requires_grad()) {
      report_.hints.emplace_back(
          "the differentiated tensor has no history: look for detach() or NoGrad on the way to it");
    }
  }

  CheckedFunction function_;
  GradcheckOptions options_;
  Tensors point_;      ///< the inputs in double precision, which the function never sees
  Tensors arguments_;  ///< the leaves behind outputs_
  Tensors outputs_;
  int64_t output_reals_ = 0;
  GradcheckReport report_;
};

/// The gradient of each input, given one for each output that requires grad.
Tensors input_grads(CheckedFunction function, const Tensors& inputs, const Tensors& output_grads) {
  const Tensors outputs = function(inputs);
  Tensors roots;
  autograd::GradOptions options{.create_graph = true, .allow_unused = true};
  for (size_t k = 0; k < std::min(outputs.size(), output_grads.size()); ++k) {
    if (!output_grads[k].defined()) continue;
    roots.push_back(outputs[k]);
    options.grad_outputs.push_back(output_grads[k]);
  }
  const Tensors found = autograd::grad(roots, requiring_grad(inputs), options);

  Tensors grads(inputs.size());
  auto next = found.begin();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!wants_grad(inputs[i])) continue;
    grads[i] = next->defined() ? *next : zeros_like(inputs[i]);
    ++next;
  }
  return grads;
}

// From a generator of its own, so that a check is repeatable and leaves the program's stream alone.
Tensors random_grads_for(const Tensors& outputs) {
  Generator generator;
  Tensors grads(outputs.size());
  for (size_t k = 0; k < outputs.size(); ++k) {
    if (!wants_grad(outputs[k])) continue;
    const Tensor reals =
        randn(real_count(outputs[k]), {.generator = &generator, .dtype = float64, .device = "cpu"});
    grads[k] = from_reals(to_reals(reals), outputs[k]).requires_grad_();
  }
  return grads;
}

}  // namespace

GradcheckReport check_first_order(CheckedFunction function, const Tensors& inputs,
                                  const GradcheckOptions& options) {
  check_arguments("gradcheck", inputs, options);
  const GradMode recording(true);
  return JacobianCheck(function, inputs, options).run();
}

GradcheckReport check_second_order(CheckedFunction function, const Tensors& inputs,
                                   const GradcheckOptions& options) {
  check_arguments("gradgradcheck", inputs, options);
  const GradMode recording(true);
  const Tensors outputs = function(stand_ins(inputs));
  if (std::ranges::none_of(outputs, has_derivatives)) return {.order = 2};

  Tensors arguments = inputs;
  std::ranges::copy(random_grads_for(outputs), std::back_inserter(arguments));
  const int64_t count = std::ssize(inputs);
  const auto backward = [&](const Tensors& all) {
    const auto split = all.begin() + count;
    return input_grads(function, Tensors(all.begin(), split), Tensors(split, all.end()));
  };

  GradcheckReport report = JacobianCheck(backward, arguments, options).run();
  report.order = 2;
  for (GradcheckMismatch& mismatch : report.worst) {
    mismatch.output.role = Role::input_grad;
    if (mismatch.input.tensor >= count) {
      mismatch.input.role = Role::output_grad;
      mismatch.input.tensor -= count;
    }
  }
  return report;
}

}  // namespace retape::detail
