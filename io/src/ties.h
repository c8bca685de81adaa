#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "retape/io/detail/document.h"

namespace retape::detail {

/// The tensors of a document that have elements in common, and must have once they are loaded.
struct Ties {
  struct Place {
    size_t block;
    int64_t offset;  ///< in elements; the tensor keeps its strides
  };

  explicit Ties(const Document& document);

  struct Block {
    /// One dim. Elements that none of its tensors shows are zero, so that a file never has them.
    Tensor elements;
    const Value* whole = nullptr;  ///< a contiguous tensor that shows just these, if there is one
  };

  std::vector<Block> blocks;
  std::unordered_map<const Value*, Place> places;
};

}  // namespace retape::detail
