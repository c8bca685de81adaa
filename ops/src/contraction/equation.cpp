#include "contraction/equation.h"

#include <algorithm>
#include <optional>
#include <string>

namespace retape::detail {
namespace {

constexpr std::string_view ellipsis_text = "...";
constexpr std::string_view arrow = "->";

/// What the equation says of one operand, or of the output.
class Subscripts {
 public:
  explicit Subscripts(std::string_view text) {
    for (size_t i = 0; i < text.size(); ++i) {
      const char c = text[i];
      if (text.substr(i).starts_with(ellipsis_text)) {
        RETAPE_CHECK(!ellipsis_at_, ValueError, "einsum: \"{}\" has more than one ellipsis", text);
        ellipsis_at_ = letter_count();
        i += ellipsis_text.size() - 1;
      } else if (c != ' ') {
        RETAPE_CHECK((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'), ValueError,
                     "einsum: character {} of \"{}\" is neither a letter nor part of an ellipsis",
                     i, text);
        letters_.push_back(c);
      }
    }
  }

  int64_t letter_count() const { return std::ssize(letters_); }
  bool has_ellipsis() const { return ellipsis_at_.has_value(); }

  Labels labels(int64_t ellipsis_rank) const {
    Labels all = letters_;
    for (int place = 1; ellipsis_at_ && place <= ellipsis_rank; ++place) {
      all.insert(all.begin() + *ellipsis_at_, -place);
    }
    return all;
  }

 private:
  Labels letters_;
  std::optional<int64_t> ellipsis_at_;
};

std::string name_of(int label) {
  return label < 0 ? fmt::format("dim {} of the ellipsis", label)
                   : fmt::format("subscript {}", static_cast<char>(label));
}

std::vector<Labels> input_labels(std::string_view text, const std::vector<Tensor>& operands) {
  const int64_t count = std::ranges::count(text, ',') + 1;
  RETAPE_CHECK(count == std::ssize(operands), ValueError,
               "einsum: \"{}\" names {} operands, but there are {}", text, count, operands.size());
  std::vector<Labels> inputs;
  for (const Tensor& operand : operands) {
    const std::string_view term = text.substr(0, text.find(','));
    text.remove_prefix(std::min(term.size() + 1, text.size()));
    const Subscripts subscripts(term);
    const int64_t unnamed = operand.dim() - subscripts.letter_count();
    RETAPE_CHECK(unnamed == 0 || (unnamed > 0 && subscripts.has_ellipsis()), ShapeError,
                 "einsum: \"{}\" names {} dims, but operand {} has shape {}", term,
                 subscripts.letter_count(), inputs.size(), operand.shape());
    inputs.push_back(subscripts.labels(unnamed));
  }
  return inputs;
}

std::map<int, int64_t> label_sizes(const std::vector<Labels>& inputs,
                                   const std::vector<Tensor>& operands) {
  std::map<int, int64_t> sizes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape& shape = operands[i].shape();
    for (int64_t d = 0; d < shape.size(); ++d) {
      const int label = inputs[i][d];
      const int64_t first = std::ranges::find(inputs[i], label) - inputs[i].begin();
      RETAPE_CHECK(shape[first] == shape[d], ShapeError,
                   "einsum: {} is repeated in operand {}, but its sizes differ in shape {}",
                   name_of(label), i, shape);
      int64_t& size = sizes.try_emplace(label, 1).first->second;
      RETAPE_CHECK(size == shape[d] || size == 1 || shape[d] == 1, ShapeError,
                   "einsum: {} has size {} in operand {}, but size {} in an earlier one",
                   name_of(label), shape[d], i, size);
      if (size == 1) size = shape[d];
    }
  }
  return sizes;
}

}  // namespace

Equation::Equation(std::string_view text, const std::vector<Tensor>& operands) {
  const size_t end = text.find(arrow);
  const std::string_view left = text.substr(0, end);
  inputs = input_labels(left, operands);
  sizes = label_sizes(inputs, operands);
  if (end == std::string_view::npos) {
    // The ellipsis, then the letters that are used once, in the order of their codes.
    for (const auto& [label, size] : sizes) {
      if (label < 0 || std::ranges::count(left, label) == 1) output.push_back(label);
    }
    return;
  }
  const int64_t ellipsis_rank = sizes.empty() ? 0 : -sizes.begin()->first;
  output = Subscripts(text.substr(end + arrow.size())).labels(ellipsis_rank);
  for (const int label : output) {
    RETAPE_CHECK(sizes.contains(label), ValueError,
                 "einsum: {} is in the output of \"{}\", but in no operand", name_of(label), text);
    RETAPE_CHECK(std::ranges::count(output, label) == 1, ValueError,
                 "einsum: {} is repeated in the output of \"{}\"", name_of(label), text);
  }
}

}  // namespace retape::detail
