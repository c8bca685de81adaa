#pragma once

#include <string>
#include <vector>

#include "retape/core/api.h"
#include "retape/io/state_dict.h"

namespace retape {

/// The tape behind `results` in Graphviz's language, with shapes on the arrows. Tensors in `names`,
/// such as a module's named_parameters(), are labelled.
RETAPE_API std::string to_dot(const std::vector<Tensor>& results,
                              const std::vector<NamedTensor>& names = {});

inline std::string to_dot(const Tensor& result, const std::vector<NamedTensor>& names = {}) {
  return to_dot(std::vector<Tensor>{result}, names);
}

}  // namespace retape
