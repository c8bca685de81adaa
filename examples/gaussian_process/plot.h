#pragma once

#include <retape/core/tensor.h>

#include <string>

namespace example {

/// Vectors: the first two of one length, and the others of another, by rising `grid`.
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
