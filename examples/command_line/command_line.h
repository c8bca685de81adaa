#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

// The command line of the examples and the benchmarks. CLI11 does the parsing, but it is slow to
// compile, so only command_line.cpp includes it. This header needs neither retape nor fmt, because
// the benchmark of libtorch uses it too.

namespace cli {

/// A mistake on the command line.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// What a program throws when it has tidied up after Ctrl-C.
struct Interrupted : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A program's options, read as `--flag value` or `--flag=value` into variables that hold their
/// defaults.
///
///     cli::Flags flags("lstm", "Trains an LSTM.");
///     flags.add("--epochs N", epochs, "passes over the data");
///     return flags.run(argc, argv, [&] { train(epochs); });
///
/// A `spelling` is what --help shows: "--epochs N" for an option, "--autocast" for a switch, "FILE"
/// for a required argument and "[FILE]" for an optional one.
class Flags {
 public:
  /// Stores a value, or returns false if it is not acceptable.
  using Reader = std::function<bool(const std::string& value)>;

  Flags(const std::string& program, const std::string& summary);
  ~Flags();

  /// A whole number from `least` to `most`.
  void add(const std::string& spelling, int64_t& count, const std::string& help, int64_t least = 1,
           int64_t most = 1'000'000'000);
  /// Any unsigned 64-bit number.
  void add(const std::string& spelling, uint64_t& seed, const std::string& help);
  /// A finite number of at least 0.
  void add(const std::string& spelling, double& number, const std::string& help);
  /// Any text.
  void add(const std::string& spelling, std::string& text, const std::string& help);
  /// All remaining arguments, spelled as in "[FILE...]".
  void add(const std::string& spelling, std::vector<std::string>& texts, const std::string& help);
  /// A switch, which takes no value.
  void add(const std::string& spelling, bool& on, const std::string& help);
  /// One of the words that the spelling lists, as in "--model mlp|cnn".
  void add_choice(const std::string& spelling, std::string& choice, const std::string& help);
  /// A value of any other type. If `read` refuses one, the error says that the flag takes `wanted`.
  void add_custom(const std::string& spelling, const std::string& help,
                  const std::string& default_text, const std::string& wanted, Reader read);

  /// In --help, lists the options that are added from now on under this heading.
  void start_group(const std::string& heading);

  /// Reads the command line, then prints the help or calls `body`. Returns the exit status: 2 after
  /// a UsageError, 130 after Interrupted and 1 after any other exception, which it prints.
  int run(int argc, char** argv, const std::function<void()>& body);

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace cli
