#pragma once

#include <string>
#include <vector>

namespace retape {

using Names = std::vector<std::string>;

template <class Named>
Names names_of(const Named& named) {
  Names names;
  for (const auto& entry : named) names.push_back(entry.name);
  return names;
}

}  // namespace retape
