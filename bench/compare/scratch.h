#pragma once

#include <filesystem>
#include <string>
#include <system_error>

#include "paths.h"

namespace bench {

/// An empty folder in the build tree, which goes at the end of the scope.
class Scratch {
 public:
  Scratch() {
    std::filesystem::remove_all(folder_);
    std::filesystem::create_directories(folder_);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  std::string path(const std::string& name) const { return folder_ + "/" + name; }

 private:
  std::string folder_ = in_build("bench/scratch");
};

}  // namespace bench
