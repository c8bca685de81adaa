#include "retape/core/print.h"

#include <algorithm>
#include <complex>
#include <mutex>
#include <string>
#include <vector>

#include "element_format.h"
#include "retape/core/annex.h"
#include "retape/core/fork.h"
#include "retape/core/make.h"
#include "retape/core/tensor.h"

namespace retape {
namespace {

struct Settings {
  detail::Notation notation = {};
  int64_t threshold = 1000;
  int64_t edge_items = 3;
  size_t line_width = 80;
};

constinit std::mutex settings_mutex;
constinit Settings shared_settings;

Settings profile_named(std::string_view name) {
  if (name == "short") return {.notation = {.precision = 2}, .edge_items = 2};
  if (name == "full") return {.threshold = INT64_MAX};
  RETAPE_CHECK(name == "default", ValueError,
               R"(set_printoptions: the profile is "default", "short" or "full", got "{}")", name);
  return {};
}

int64_t checked(const char* option, int64_t value, int64_t least, int64_t most = INT64_MAX) {
  RETAPE_CHECK(value >= least && value <= most, ValueError,
               "set_printoptions: {} is out of range for {}", value, option);
  return value;
}

template <class T>
std::string number_text(T number, std::string_view spec) try {
  return fmt::format(fmt::runtime("{:" + std::string(spec) + "}"), number);
} catch (const Error&) {
  throw;
} catch (const std::runtime_error& error) {
  // It is fmt's format_error, which fmt/core.h does not declare.
  detail::fail<ValueError>(R"(format: "{}" does not suit the number {}: {})", spec, number,
                           error.what());
}

constexpr int64_t gap = -1;
constexpr std::string_view opening = "tensor(";

/// The brackets and numbers of a host tensor that has elements.
class Body {
 public:
  Body(const Tensor& tensor, const Settings& settings)
      : tensor_(tensor), settings_(settings), format_(shown_elements(), settings.notation) {}

  std::string text(int64_t dim = 0, int64_t offset = 0) const {
    if (dim == tensor_.dim()) return format_(element(offset));
    const size_t indent = opening.size() + dim;
    const bool is_row = dim == tensor_.dim() - 1;
    const size_t available = settings_.line_width - std::min(indent, settings_.line_width);
    const size_t per_line = is_row ? std::max<size_t>(1, available / (format_.width() + 2)) : 1;
    const std::string line_break =
        std::string(is_row ? 1 : tensor_.dim() - dim - 1, '\n') + std::string(indent + 1, ' ');

    std::string result = "[";
    size_t count = 0;
    for (const int64_t i : shown_positions(dim)) {
      if (count > 0) result += "," + (count % per_line == 0 ? line_break : " ");
      ++count;
      if (i == gap) {
        result += is_row ? " ..." : "...";
      } else {
        result += text(dim + 1, offset + i * tensor_.stride()[dim]);
      }
    }
    return result + "]";
  }

 private:
  Scalar element(int64_t offset) const {
    return Scalar::load(tensor_.dtype(), tensor_.impl().data() + offset * tensor_.element_size());
  }

  std::vector<int64_t> shown_positions(int64_t dim) const {
    const int64_t size = tensor_.shape()[dim];
    const int64_t edge_items = settings_.edge_items;
    const bool abridged = tensor_.numel() > settings_.threshold && size - edge_items > edge_items;
    std::vector<int64_t> positions;
    for (int64_t i = 0; i < size; ++i) {
      if (abridged && i == edge_items) {
        positions.push_back(gap);
        i = size - edge_items;
      }
      positions.push_back(i);
    }
    return positions;
  }

  void collect(int64_t dim, int64_t offset, std::vector<Scalar>& elements) const {
    if (dim == tensor_.dim()) {
      elements.push_back(element(offset));
      return;
    }
    for (const int64_t i : shown_positions(dim)) {
      if (i != gap) collect(dim + 1, offset + i * tensor_.stride()[dim], elements);
    }
  }

  std::vector<Scalar> shown_elements() const {
    std::vector<Scalar> elements;
    collect(0, 0, elements);
    return elements;
  }

  const Tensor& tensor_;
  const Settings& settings_;
  detail::ElementFormat format_;
};

// Whether the printed elements already tell the dtype.
bool dtype_is_implied(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (dtype == get_default_dtype()) return true;
  return tensor.numel() > 0 &&
         (dtype == int64 || dtype == bool_ || dtype == to_complex(get_default_dtype()));
}

std::vector<std::string> suffixes(const Tensor& tensor) {
  std::vector<std::string> all;
  if (!tensor.device().is_cpu()) all.push_back(fmt::format("device='{}'", tensor.device()));
  if (tensor.numel() == 0 && tensor.dim() != 1) all.push_back("size=" + brief(tensor.shape()));
  if (!dtype_is_implied(tensor)) all.push_back("dtype=" + to_string(tensor.dtype()));
  if (!tensor.is_leaf()) {
    all.push_back(fmt::format("grad_fn=<{}>", detail::grad_fn_label(tensor)));
  } else if (tensor.requires_grad()) {
    all.emplace_back("requires_grad=True");
  }
  return all;
}

}  // namespace

void set_printoptions(const PrintOptions& options) {
  // The exact value of the least float64 has this many digits.
  constexpr int max_digits = 1074;
  const detail::ProcessLock lock(settings_mutex);
  Settings next = options.profile.empty() ? shared_settings : profile_named(options.profile);
  int& precision = next.notation.precision;
  if (options.precision) precision = checked("precision", *options.precision, 0, max_digits);
  if (options.threshold) next.threshold = checked("threshold", *options.threshold, 0);
  if (options.edgeitems) next.edge_items = checked("edgeitems", *options.edgeitems, 1);
  if (options.linewidth) next.line_width = checked("linewidth", *options.linewidth, 1);
  next.notation.scientific = options.sci_mode;
  shared_settings = next;
}

std::string to_string(const Scalar& scalar, std::string_view spec) {
  if (scalar.dtype() == bool_ && spec.empty()) return scalar.to<bool>() ? "true" : "false";
  if (is_complex(scalar.dtype())) {
    const auto value = scalar.to<std::complex<double>>();
    const std::string imag = number_text(value.imag(), spec);
    const bool has_sign = imag.starts_with('-') || imag.starts_with('+');
    return fmt::format("({}{}{}j)", number_text(value.real(), spec), has_sign ? "" : "+", imag);
  }
  const bool as_float = is_inexact(scalar.dtype()) || spec.find_first_of(".eEfFgG") != spec.npos;
  return as_float ? number_text(scalar.to<double>(), spec)
                  : number_text(scalar.to<int64_t>(), spec);
}

std::string detail::formatted(const Tensor& tensor, std::string_view spec) {
  const bool is_bare =
      !spec.empty() && tensor.defined() && tensor.dim() == 0 && !is_batched(tensor);
  return is_bare ? to_string(tensor.item(), spec) : to_string(tensor, spec);
}

bool detail::holds_floats(const Tensor& tensor) {
  return tensor.defined() && is_inexact(tensor.dtype());
}

bool detail::holds_floats(const Scalar& scalar) { return is_inexact(scalar.dtype()); }

std::string to_string(const Tensor& tensor, std::string_view spec) {
  if (!tensor.defined()) return "tensor(undefined)";
  if (detail::is_batched(tensor)) {
    return fmt::format("samples of shape {} in\n{}", detail::in_message(tensor.shape()),
                       to_string(detail::in_all_samples(tensor), spec));
  }
  Settings settings = [] {
    const detail::ProcessLock lock(settings_mutex);
    return shared_settings;
  }();
  settings.notation.spec = spec;
  std::string text(opening);
  text += tensor.numel() == 0 ? "[]" : Body(detail::read_on_host(tensor), settings).text();

  // PyTorch counts the line that the elements end on as two columns longer than it is.
  size_t column = text.size() - (text.rfind('\n') + 1) + 2;
  for (const std::string& suffix : suffixes(tensor)) {
    if (column + suffix.size() + 2 > settings.line_width) {
      text += ",\n" + std::string(opening.size(), ' ') + suffix;
      column = opening.size() + suffix.size();
    } else {
      text += ", " + suffix;
      column += suffix.size() + 2;
    }
  }
  return text + ")";
}

}  // namespace retape
