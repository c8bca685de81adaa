#include "text.h"

#include <bit>
#include <cerrno>
#include <cstdio>
#include <cstring>

namespace rt = retape;

namespace {

/// Takes the first character off a text. A leading byte has as many high ones as the character has
/// bytes, and each of the others has one.
std::string_view take_character(std::string_view& text) {
  const auto high_ones = [&](size_t i) { return std::countl_one(static_cast<uint8_t>(text[i])); };
  int length = 1;
  while (length < high_ones(0) && length < std::ssize(text) && high_ones(length) == 1) ++length;
  const std::string_view character = text.substr(0, length);
  text.remove_prefix(length);
  return character;
}

}  // namespace

std::string read_file(const std::string& path) {
  std::FILE* file = std::fopen(path.c_str(), "rb");
  RETAPE_CHECK(file, IoError, "{}: {}", path, std::strerror(errno));
  std::string text;
  char block[1 << 16];
  while (const size_t count = std::fread(block, 1, sizeof(block), file)) text.append(block, count);
  const int failure = std::ferror(file) != 0 ? errno : 0;
  std::fclose(file);
  RETAPE_CHECK(failure == 0, IoError, "{}: {}", path, std::strerror(failure));
  return text;
}

Alphabet::Alphabet(std::string_view text) {
  while (!text.empty()) {
    const std::string character(take_character(text));
    if (numbers_.try_emplace(character, size()).second) characters_.push_back(character);
  }
}

rt::Tensor Alphabet::encode(std::string_view text) const {
  std::vector<int64_t> numbers;
  while (!text.empty()) {
    const std::string_view character = take_character(text);
    const auto found = numbers_.find(character);
    RETAPE_CHECK(found != numbers_.end(), ValueError, R"(the text has no "{}" to learn from)",
                 character);
    numbers.push_back(found->second);
  }
  return rt::tensor(numbers);
}

std::string Alphabet::decode(const rt::Tensor& numbers) const {
  std::string text;
  for (const int64_t number : numbers.to_vector<int64_t>()) text += characters_.at(number);
  return text;
}
