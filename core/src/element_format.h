#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "retape/core/scalar.h"

namespace retape::detail {

/// What the program has asked of the printed numbers.
struct Notation {
  int precision = 4;
  std::optional<bool> scientific = {};
  std::string_view spec = {};  ///< fmt's format for each number, which overrides the other two
};

/// One notation and width for all the printed elements of a tensor, so that columns align.
class ElementFormat {
 public:
  ElementFormat(const std::vector<Scalar>& shown, const Notation& notation);

  std::string operator()(const Scalar& element) const;
  size_t width() const;

 private:
  /// The notation of a set of real numbers.
  class Real {
   public:
    Real() = default;
    Real(const std::vector<double>& values, int precision, std::optional<bool> scientific);
    std::string unpadded(double value) const;

    size_t width = 1;

   private:
    int precision_ = 0;
    bool whole_ = true;
    bool scientific_ = false;
  };

  bool chooses_notation() const { return is_inexact(dtype_) && spec_.empty(); }
  std::string plain_text(const Scalar& element) const;

  std::string_view spec_;
  DType dtype_;
  Real real_;
  Real imag_;
};

}  // namespace retape::detail
