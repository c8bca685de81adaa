#pragma once

#include <string>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

namespace retape {

/// Reads a file in MNIST's IDX format, gzipped or not, as a CPU tensor of the file's own dtype.
/// Throws IoError, with the path and the reason, if it is missing or damaged.
RETAPE_API Tensor load_idx(const std::string& path);

}  // namespace retape
