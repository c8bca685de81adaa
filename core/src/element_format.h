#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "retape/core/scalar.h"

namespace retape::detail {

/// One notation and width for all the printed elements of a tensor, so that columns align.
class ElementFormat {
 public:
  explicit ElementFormat(const std::vector<Scalar>& shown);

  std::string operator()(const Scalar& element) const;
  size_t width() const;

 private:
  /// The notation of a set of real numbers.
  class Real {
   public:
    Real() = default;
    explicit Real(const std::vector<double>& values);
    std::string unpadded(double value) const;

    size_t width = 1;

   private:
    bool whole_ = true;
    bool scientific_ = false;
  };

  DType dtype_;
  Real real_;
  Real imag_;
};

}  // namespace retape::detail
