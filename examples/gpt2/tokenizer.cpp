#include "tokenizer.h"

#include <cctype>
#include <fstream>
#include <stdexcept>

namespace {

enum class Kind : uint8_t { space, letter, digit, other };

Kind kind_of(unsigned char c) {
  if (c >= 0x80 || std::isalpha(c) != 0) return Kind::letter;
  if (std::isdigit(c) != 0) return Kind::digit;
  return std::isspace(c) != 0 ? Kind::space : Kind::other;
}

/// A word is a contraction, or a run of one kind of character with at most one space before it.
size_t word_length(std::string_view text) {
  for (const std::string_view ending : {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}) {
    if (text.starts_with(ending)) return ending.size();
  }
  size_t length = text[0] == ' ' && text.size() > 1 ? 1 : 0;
  const Kind kind = kind_of(text[length]);
  while (length < text.size() && kind_of(text[length]) == kind) ++length;
  const bool leaves_space = kind == Kind::space && length > 1 && length < text.size();
  return leaves_space ? length - 1 : length;
}

bool is_visible(int byte) { return (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad); }

std::string utf8(int code) {
  if (code < 0x80) return {static_cast<char>(code)};
  return {static_cast<char>(0xc0 | code >> 6), static_cast<char>(0x80 | (code & 0x3f))};
}

}  // namespace

Tokenizer::Tokenizer(const std::string& merges_path) {
  // The file spells a visible byte as that character, and the others as those from U+0100 on.
  std::map<std::string, int64_t> spelled;
  int spare = 0x100;
  for (const bool visible : {true, false}) {
    for (int byte = 0; byte < 256; ++byte) {
      if (is_visible(byte) != visible) continue;
      spelled[utf8(visible ? byte : spare++)] = token_of_byte_[byte] = std::ssize(texts_);
      texts_.emplace_back(1, static_cast<char>(byte));
    }
  }

  std::ifstream file(merges_path);
  std::string version;
  if (!std::getline(file, version)) throw std::runtime_error("cannot read " + merges_path);
  for (std::string left, right; file >> left >> right;) {
    if (!spelled.contains(left) || !spelled.contains(right)) {
      throw std::runtime_error(merges_path + " merges unknown tokens: " + left + " " + right);
    }
    const std::pair parts(spelled[left], spelled[right]);
    spelled[left + right] = merges_[parts] = std::ssize(texts_);
    texts_.push_back(texts_[parts.first] + texts_[parts.second]);
  }
  texts_.emplace_back();
}

std::vector<int64_t> Tokenizer::merged(std::string_view word) const {
  std::vector<int64_t> tokens;
  for (const unsigned char byte : word) tokens.push_back(token_of_byte_[byte]);
  // The merge that was learned first goes first.
  while (true) {
    int64_t best = INT64_MAX;
    auto place = tokens.end();
    for (auto left = tokens.begin(); left + 1 < tokens.end(); ++left) {
      const auto merge = merges_.find({left[0], left[1]});
      if (merge == merges_.end() || merge->second >= best) continue;
      best = merge->second;
      place = left;
    }
    if (place == tokens.end()) return tokens;
    *tokens.erase(place) = best;
  }
}

std::vector<int64_t> Tokenizer::encode(std::string_view text) const {
  std::vector<int64_t> tokens;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, word_length(text));
    for (const int64_t token : merged(word)) tokens.push_back(token);
    text.remove_prefix(word.size());
  }
  return tokens;
}
