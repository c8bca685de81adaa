#pragma once

#include <fmt/core.h>
#include <retape/core/device.h>
#include <retape/core/error.h>

#include <string>

#include "command_line.h"

namespace example {

using cli::UsageError;

/// A command line that can also name a device.
class Flags : public cli::Flags {
 public:
  using cli::Flags::add;
  using cli::Flags::Flags;

  /// A device, by a name such as "cpu" or "cuda:1".
  void add(const std::string& spelling, retape::Device& device, const std::string& help) {
    const auto read = [&device](const std::string& name) {
      try {
        device = std::string_view(name);
        return true;
      } catch (const retape::DeviceError&) {
        return false;
      }
    };
    add_custom(spelling, help, fmt::format("{}", device), "cpu, cuda or cuda:N", read);
  }
};

}  // namespace example
