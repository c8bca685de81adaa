#include "element_format.h"

#include <algorithm>
#include <cmath>
#include <complex>

namespace retape::detail {

ElementFormat::Real::Real(const std::vector<double>& values, int precision,
                          std::optional<bool> scientific)
    : precision_(precision), scientific_(scientific.value_or(false)) {
  // Zeros, infinities and NaN fit any notation, so they have no say in it.
  std::vector<double> significant;
  std::ranges::copy_if(values, std::back_inserter(significant),
                       [](double value) { return std::isfinite(value) && value != 0; });
  if (significant.empty()) return;

  const auto magnitude = [](double value) { return std::abs(value); };
  const double least = std::abs(std::ranges::min(significant, {}, magnitude));
  const double most = std::abs(std::ranges::max(significant, {}, magnitude));
  whole_ = std::ranges::all_of(significant, [](double value) { return value == std::ceil(value); });
  scientific_ = scientific.value_or(most / least > 1000 || most > 1e8 || least < 1e-4);
  for (const double value : significant) width = std::max(width, unpadded(value).size());
}

std::string ElementFormat::Real::unpadded(double value) const {
  if (std::isnan(value)) return "nan";
  if (scientific_ || std::isinf(value)) return fmt::format("{:.{}e}", value, precision_);
  return whole_ ? fmt::format("{:.0f}.", value) : fmt::format("{:.{}f}", value, precision_);
}

std::string ElementFormat::plain_text(const Scalar& element) const {
  if (spec_.empty() && dtype_ == bool_) return element.to<bool>() ? "True" : "False";
  return to_string(element, spec_);
}

ElementFormat::ElementFormat(const std::vector<Scalar>& shown, const Notation& notation)
    : spec_(notation.spec), dtype_(shown.front().dtype()) {
  std::vector<double> reals;
  std::vector<double> imags;
  for (const Scalar& element : shown) {
    if (chooses_notation()) {
      const auto value = element.to<std::complex<double>>();
      reals.push_back(value.real());
      imags.push_back(value.imag());
    } else {
      real_.width = std::max(real_.width, plain_text(element).size());
    }
  }
  if (chooses_notation()) {
    real_ = Real(reals, notation.precision, notation.scientific);
    imag_ = Real(imags, notation.precision, notation.scientific);
  }
}

std::string ElementFormat::operator()(const Scalar& element) const {
  if (!chooses_notation()) return fmt::format("{:>{}}", plain_text(element), real_.width);
  const auto value = element.to<std::complex<double>>();
  std::string text = fmt::format("{:>{}}", real_.unpadded(value.real()), real_.width);
  if (is_complex(dtype_)) {
    const std::string imag = imag_.unpadded(value.imag());
    text += fmt::format("{}{}j", imag.starts_with('-') ? "" : "+", imag);
  }
  return text;
}

size_t ElementFormat::width() const {
  return chooses_notation() && is_complex(dtype_) ? real_.width + imag_.width + 1 : real_.width;
}

}  // namespace retape::detail
