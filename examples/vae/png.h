#pragma once

#include <retape/tensor.h>

#include <string>

/// Writes a matrix of values from 0 (black) to 1 (white) as a PNG file.
void save_png(const retape::Tensor& picture, const std::string& path);
