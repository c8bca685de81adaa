#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

/// GPT-2's byte-pair encoding. The first 256 tokens are the bytes, each line of merges.txt adds one
/// that joins two others, and the last one ends a text.
class Tokenizer {
 public:
  explicit Tokenizer(const std::string& merges_path);

  /// Beyond ASCII every character counts as a letter, so other punctuation can split differently
  /// from GPT-2's own rule.
  std::vector<int64_t> encode(std::string_view text) const;
  const std::string& decode(int64_t token) const { return texts_.at(token); }
  int64_t end_of_text() const { return std::ssize(texts_) - 1; }

 private:
  std::vector<int64_t> merged(std::string_view word) const;

  std::vector<std::string> texts_;
  int64_t token_of_byte_[256] = {};
  std::map<std::pair<int64_t, int64_t>, int64_t> merges_;
};
