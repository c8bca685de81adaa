#pragma once

#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "retape/tensor.h"

// For tests of exact numbers: CHECK(values(x.grad()) == Values{2, 4}).

namespace retape::testing {

using Values = std::vector<double>;

inline Values values(const Tensor& tensor) { return tensor.to_vector<double>(); }

inline Tensor leaf(const Nested& numbers) {
  return tensor(numbers, {.dtype = float64, .requires_grad = true});
}

}  // namespace retape::testing

template <>
struct doctest::StringMaker<retape::testing::Values> {
  static String convert(const retape::testing::Values& values) {
    std::string text;
    for (const double value : values) text += fmt::format("{}{}", text.empty() ? "" : ", ", value);
    return ("{" + text + "}").c_str();
  }
};
