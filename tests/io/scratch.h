#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "io/bytes.h"
#include "retape/io/files.h"
#include "support/check.h"
#include "support/values.h"

namespace retape::testing {

using namespace std::string_literals;

using Names = std::vector<std::string>;

inline std::string contents(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

/// A file that tests/io/fixtures/make.py wrote.
inline std::string fixture(const std::string& name) { return RETAPE_TESTS "/io/fixtures/" + name; }

inline Names names(const StateDict& state) {
  Names all;
  for (const auto& [name, tensor] : state) all.push_back(name);
  return all;
}

/// A folder for the length of a test case.
struct ScratchFolder {
  ScratchFolder() { REQUIRE(mkdtemp(folder.data())); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(folder); }

  std::string at(const std::string& name) const { return folder + "/" + name; }

  std::string write(const std::string& name, const std::string& bytes) const {
    std::ofstream(at(name), std::ios::binary) << bytes;
    return at(name);
  }

  std::string folder = P_tmpdir "/retape-io-XXXXXX";
};

}  // namespace retape::testing
