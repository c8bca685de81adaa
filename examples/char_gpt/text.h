#pragma once

#include <retape/tensor.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

/// Throws IoError.
std::string read_file(const std::string& path);

/// Numbers the characters of a text. A character is one of UTF-8's, or else a stray byte.
class Alphabet {
 public:
  explicit Alphabet(std::string_view text);

  int64_t size() const { return static_cast<int64_t>(characters_.size()); }
  /// Throws ValueError for a character that it lacks.
  retape::Tensor encode(std::string_view text) const;
  std::string decode(const retape::Tensor& numbers) const;

 private:
  std::vector<std::string> characters_;
  std::map<std::string, int64_t, std::less<>> numbers_;
};
