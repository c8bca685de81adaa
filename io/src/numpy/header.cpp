#include "numpy/header.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "elements.h"
#include "text.h"

namespace retape::detail::npy {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr int64_t length_start = 8;  // after the magic string and two bytes of version
constexpr int64_t longest_header = 10'000;
constexpr size_t alignment = 64;

/// Reads the few kinds of Python literal that a header has.
class Parser {
 public:
  Parser(std::string_view text, const Source& source) : rest_(text), source_(source) {}

  Header parse() {
    Header header;
    std::set<std::string> keys;
    expect("{");
    while (!accept("}")) {
      const std::string key = string();
      if (!keys.insert(key).second) source_.reject("its header has {} twice", quote(key));
      expect(":");
      value(key, header);
      if (!accept(",") && !next_is("}")) refuse("a comma");
    }
    skip_spaces();
    if (!rest_.empty()) refuse("the end");
    if (keys.size() != 3) source_.reject("its header needs descr, fortran_order and shape");
    return header;
  }

 private:
  void value(const std::string& key, Header& header) {
    if (key == "descr") {
      header.descr = next_is("[") ? fields() : string();
    } else if (key == "fortran_order") {
      header.fortran_order = accept("True");
      if (!header.fortran_order) expect("False");
    } else if (key == "shape") {
      header.shape = sizes();
    } else {
      source_.reject("its header has the unknown key {}", quote(key));
    }
  }

  std::string string() {
    if (!next_is("'") && !next_is("\"")) refuse("a string");
    const size_t end = rest_.find(rest_[0], 1);
    if (end == std::string_view::npos) refuse("a string that ends");
    const std::string text(rest_.substr(1, end - 1));
    rest_.remove_prefix(end + 1);
    return text;
  }

  /// The text of a structured dtype's list, which no reader here looks into.
  std::string fields() {
    const std::string text(rest_.substr(0, rest_.rfind(']') + 1));
    if (text.empty()) refuse("a list that ends");
    rest_.remove_prefix(text.size());
    return text;
  }

  Shape sizes() {
    Shape shape;
    expect("(");
    while (!accept(")")) {
      int64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), size);
      if (error != std::errc() || size < 0) refuse("a size");
      rest_ = {end, rest_.end()};
      accept("L");  // Python 2's long integers
      if (shape.size() == max_rank) source_.reject("it has more than {} dims", max_rank);
      shape.push_back(size);
      if (!accept(",") && !next_is(")")) refuse("a comma");
    }
    return shape;
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool next_is(std::string_view token) {
    skip_spaces();
    return rest_.starts_with(token);
  }

  bool accept(std::string_view token) {
    if (!next_is(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) refuse(quote(token));
  }

  [[noreturn]] void refuse(std::string_view expected) const {
    source_.reject("its .npy header is damaged: expected {} at {}", expected,
                   quote(rest_.substr(0, 20)));
  }

  std::string_view rest_;
  const Source& source_;
};

}  // namespace

Header read_header(const Source& source) {
  const std::string front = source.text(0, length_start, "its header");
  if (!front.starts_with(magic))
    source.reject("it is no .npy file: it starts with {}", quote(front));
  const int major = static_cast<unsigned char>(front[6]);
  const int minor = static_cast<unsigned char>(front[7]);
  if (major < 1 || major > 3 || minor != 0) {
    source.reject("it is .npy version {}.{}, and 1.0, 2.0 and 3.0 are read", major, minor);
  }
  const int64_t text_start = length_start + (major == 1 ? 2 : 4);
  const auto length = static_cast<int64_t>(
      from_little_endian(source.text(length_start, text_start - length_start, "its header")));
  if (length > longest_header) {
    source.reject("its header claims {} bytes, and the limit is {}", length, longest_header);
  }
  Header header = Parser(source.text(text_start, length, "its header"), source).parse();
  header.data_start = text_start + length;
  return header;
}

std::string print_header(std::string_view descr, const Shape& shape) {
  std::string sizes;
  for (const int64_t size : shape) sizes += fmt::format("{}{}", sizes.empty() ? "" : ", ", size);
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 descr, sizes, shape.size() == 1 ? "," : "");
  text.append(-(length_start + 2 + text.size() + 1) % alignment, ' ');
  text += '\n';
  return std::string(magic) + to_little_endian(1, 2) + to_little_endian(text.size(), 2) + text;
}

}  // namespace retape::detail::npy
