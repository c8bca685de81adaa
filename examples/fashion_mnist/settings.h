#pragma once

#include <retape/tensor.h>

#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>

/// What the command line asks for.
struct Settings {
  bool help = false;
  std::string model = "cnn";
  int64_t epochs = 3;
  int64_t batch_size = 64;
  uint64_t seed = 0;
  retape::Device device = "cpu";
  std::string data = "/usr/share/datasets/fashion-mnist";
};

struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Reads `--flag value` and `--flag=value`. Throws UsageError.
Settings parse_settings(std::span<char*> arguments);

std::string usage();
