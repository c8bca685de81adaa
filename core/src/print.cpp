#include <algorithm>
#include <string>
#include <vector>

#include "element_format.h"
#include "retape/core/make.h"
#include "retape/core/tensor.h"

namespace retape {
namespace {

constexpr size_t line_width = 80;
constexpr int64_t most_unabridged = 1000;
constexpr int64_t edge_items = 3;
constexpr int64_t gap = -1;
constexpr std::string_view opening = "tensor(";

/// The brackets and numbers of a host tensor that has elements.
class Body {
 public:
  explicit Body(const Tensor& tensor) : tensor_(tensor), format_(shown_elements()) {}

  std::string text(int64_t dim = 0, int64_t offset = 0) const {
    if (dim == tensor_.dim()) return format_(element(offset));
    const size_t indent = opening.size() + dim;
    const bool is_row = dim == tensor_.dim() - 1;
    const size_t room = line_width - std::min(indent, line_width);
    const size_t per_line = is_row ? std::max<size_t>(1, room / (format_.width() + 2)) : 1;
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
    const bool abridged = tensor_.numel() > most_unabridged && size > 2 * edge_items;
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

std::string to_string(const Tensor& tensor) {
  if (!tensor.defined()) return "tensor(undefined)";
  std::string text(opening);
  text += tensor.numel() == 0 ? "[]" : Body(detail::alias(tensor).cpu()).text();

  // PyTorch counts the line that the elements end on as two columns longer than it is.
  size_t column = text.size() - (text.rfind('\n') + 1) + 2;
  for (const std::string& suffix : suffixes(tensor)) {
    if (column + suffix.size() + 2 > line_width) {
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
