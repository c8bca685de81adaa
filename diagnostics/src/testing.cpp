#include "retape/testing.h"

#include <algorithm>
#include <complex>

namespace retape {
namespace {

constexpr int64_t max_listed = 5;

struct Tolerances {
  double rtol;
  double atol;
};

Tolerances usual_for(DType dtype) {
  if (!is_inexact(dtype)) return {0, 0};
  switch (to_real(dtype)) {
    case float16: return {1e-3, 1e-5};
    case bfloat16: return {1.6e-2, 1e-5};
    case float32: return {1.3e-6, 1e-5};
    default: return {1e-7, 1e-7};
  }
}

std::string difference_in_kind(const Tensor& actual, const Tensor& expected,
                               const CompareOptions& options) {
  const auto differ = [](const char* what, const auto& got, const auto& wanted) {
    return fmt::format("the {} differ: {}, expected {}", what, detail::in_message(got),
                       detail::in_message(wanted));
  };
  if (!actual.defined() || !expected.defined()) {
    if (actual.defined() == expected.defined()) return "both tensors are undefined";
    return fmt::format("the {} tensor is undefined", actual.defined() ? "expected" : "actual");
  }
  if (actual.shape() != expected.shape()) return differ("shapes", actual.shape(), expected.shape());
  if (options.check_dtype && actual.dtype() != expected.dtype()) {
    return differ("dtypes", actual.dtype(), expected.dtype());
  }
  if (options.check_device && actual.device() != expected.device()) {
    return differ("devices", actual.device(), expected.device());
  }
  if (options.check_stride && actual.stride() != expected.stride()) {
    return differ("strides", actual.stride(), expected.stride());
  }
  return "";
}

std::string index_text(const Shape& shape, int64_t position) {
  std::string text;
  for (int64_t d = shape.size() - 1; d >= 0; position /= shape[d--]) {
    text = fmt::format("{}{}{}", position % shape[d], text.empty() ? "" : ", ", text);
  }
  return "[" + text + "]";
}

/// With the digits that tell neighbours of its dtype apart.
std::string element_text(const Tensor& element) {
  if (element.is_complex()) {
    const std::string imaginary = element_text(imag(element));
    return fmt::format("{}{}{}j", element_text(real(element)), imaginary[0] == '-' ? "" : "+",
                       imaginary);
  }
  if (element.dtype() == bool_) return fmt::format("{}", element.item<bool>());
  if (!element.is_floating_point()) return fmt::format("{}", element.item<int64_t>());
  if (element.dtype() == float64) return fmt::format("{}", element.item<double>());
  return fmt::format("{}", element.item<float>());
}

}  // namespace

Comparison testing::compare(const Tensor& actual, const Tensor& expected,
                            const CompareOptions& options) {
  RETAPE_CHECK(options.rtol.value_or(0) >= 0 && options.atol.value_or(0) >= 0, ValueError,
               "assert_close: rtol and atol must be at least 0");
  if (std::string kind = difference_in_kind(actual, expected, options); !kind.empty()) {
    return {.difference = std::move(kind)};
  }
  const Tolerances of_actual = usual_for(actual.dtype());
  const Tolerances of_expected = usual_for(expected.dtype());
  const double rtol = options.rtol.value_or(std::max(of_actual.rtol, of_expected.rtol));
  const double atol = options.atol.value_or(std::max(of_actual.atol, of_expected.atol));

  const Tensor a = actual.detach().cpu().flatten();
  const Tensor e = expected.detach().cpu().flatten();
  const DType wide = a.is_complex() || e.is_complex() ? complex128 : float64;
  // float64 cannot tell all large integers apart.
  const bool exact = rtol == 0 && atol == 0 && !is_inexact(a.dtype()) && !is_inexact(e.dtype());
  const Tensor far =
      exact ? a != e
            : isclose(a.to(wide), e.to(wide), {rtol, atol, options.equal_nan}).logical_not();
  const auto mismatched = far.sum().item<int64_t>();
  if (mismatched == 0) return {};

  const Tensor gaps = (a.to(wide) - e.to(wide)).abs();
  const Tensor ranks = where(far, gaps.nan_to_num({.nan = INFINITY}), -1);
  std::string text = fmt::format(
      "{} of {} elements differ by more than atol {} and rtol {}; the furthest apart:", mismatched,
      a.numel(), atol, rtol);
  for (const int64_t i :
       ranks.topk(std::min(mismatched, max_listed)).indices.to_vector<int64_t>()) {
    const auto gap = gaps[i].item<double>();
    text += fmt::format("\n  {} is {}, expected {}: off by {:.3g}, or {:.3g} of it",
                        index_text(actual.shape(), i), element_text(a[i]), element_text(e[i]), gap,
                        gap / e[i].to(wide).abs().item<double>());
  }
  return {mismatched, text};
}

void testing::assert_close(const Tensor& actual, const Tensor& expected,
                           const CompareOptions& options) {
  const Comparison comparison = compare(actual, expected, options);
  RETAPE_CHECK(comparison, AssertionError, "assert_close: {}", comparison.difference);
}

std::string to_string(const Comparison& comparison) {
  return comparison ? "the tensors are close" : comparison.difference;
}

}  // namespace retape
