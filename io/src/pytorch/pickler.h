#pragma once

#include <string>
#include <vector>

#include "retape/io/detail/document.h"

namespace retape::detail::pickle {

struct Pickled {
  std::string bytes;
  std::vector<Tensor>
      storages;  ///< a storage's key is its position, and it has the row-major elements
};

/// What torch.save would pickle, in the opcodes of protocol 2 that `weights_only` allows. Throws
/// ValueError if that is more than the reader takes.
Pickled dump(const Document& document);

}  // namespace retape::detail::pickle
