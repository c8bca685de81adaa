#pragma once

#include <retape/core/tensor.h>

#include <string>

namespace example {

/// `x` and `y` are the observations. The other vectors hold a value for each position in `grid`,
/// which must be in rising order.
struct Plot {
  retape::Tensor x = {};
  retape::Tensor y = {};
  retape::Tensor grid = {};
  retape::Tensor truth = {};
  retape::Tensor mean = {};
  retape::Tensor low = {};
  retape::Tensor high = {};
};

void save_svg(const Plot& plot, const std::string& title, const std::string& path);

}  // namespace example
