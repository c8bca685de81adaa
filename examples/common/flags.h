#pragma once

#include <retape/core/callback.h>
#include <retape/core/device.h>
#include <retape/core/function_ref.h>

#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace example {

/// A mistake on the command line.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A program's options, read as `--flag value` or `--flag=value` into variables that hold their
/// defaults.
///
///     example::Flags flags("lstm", "Trains an LSTM.");
///     flags.add("--epochs N", epochs, "passes over the data");
///     return flags.run(argc, argv, [&] { train(epochs); });
class Flags {
 public:
  Flags(std::string program, std::string summary);

  // `spelling` is the flag and a word for its value, as --help shows them.
  void add(std::string spelling, int64_t& count, std::string help, int64_t least = 1);
  void add(std::string spelling, uint64_t& seed, std::string help);
  void add(std::string spelling, double& non_negative, std::string help);
  void add(std::string spelling, std::string& text, std::string help);
  void add(std::string spelling, retape::Device& device, std::string help);
  /// A switch, which takes no value.
  void add(std::string spelling, bool& on, std::string help);
  /// The spelling lists the choices: "--model mlp|cnn".
  void add_choice(std::string spelling, std::string& choice, std::string help);
  /// A required argument without a flag, such as "FILE".
  void add_argument(std::string name, std::string& text, std::string help);

  /// Reads the command line, then prints the help or calls `body`. Returns the exit status: 2 after
  /// a UsageError, 130 after Interrupted and 1 after any other exception, which it prints.
  int run(int argc, char** argv, retape::FunctionRef<void()> body) const;

 private:
  struct Option {
    std::string spelling;
    std::string help;
    std::string default_text;
    retape::Callback<void(std::string_view flag, std::string_view value)> read;

    std::string_view flag() const;
    bool takes_value() const { return flag() != spelling; }
  };

  void parse(std::span<char*> words) const;
  std::string usage() const;

  std::string program_;
  std::string summary_;
  std::vector<Option> options_;
  std::vector<Option> arguments_;
};

}  // namespace example
