#include "command_line.h"

// App.hpp needs the other two for the defaults that it constructs.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <charconv>
#include <cstdio>
#include <limits>
#include <sstream>

namespace cli {
namespace {

constexpr size_t help_width = 80;
constexpr size_t help_column = 24;

/// Stricter than CLI11's own conversion, which reads "010" as octal and "-1" as a huge seed.
template <class T>
Flags::Reader number_reader(T& number, T least, T most) {
  return [&number, least, most](const std::string& text) {
    const char* last = text.data() + text.size();
    const auto [end, error] = std::from_chars(text.data(), last, number);
    return error == std::errc() && end == last && number >= least && number <= most;
  };
}

template <class T>
std::string whole_numbers(T least, T most) {
  return "a whole number from " + std::to_string(least) + " to " + std::to_string(most);
}

std::string with_default(const std::string& help, const std::string& default_text) {
  if (default_text.empty()) return help;
  const std::string note = "(default: " + default_text + ")";
  return help + (help_column + help.size() + note.size() < help_width ? " " : "\n") + note;
}

}  // namespace

struct Flags::Parser {
  struct Binding {
    const CLI::Option* option;
    std::string wanted;
    Reader read;
  };

  /// The words in the reverse order that CLI11 wants. It would give `--prompt=` the next word as
  /// its value, so the empty value becomes a word of its own.
  std::vector<std::string> words_of(int argc, char** argv) const {
    std::vector<std::string> words;
    for (int i = argc - 1; i > 0; --i) {
      std::string word = argv[i];
      if (word.starts_with("--") && word.ends_with('=') &&
          app.get_option_no_throw(word.substr(0, word.size() - 1))) {
        word.pop_back();
        words.emplace_back();
      }
      words.push_back(word);
    }
    return words;
  }

  /// Throws CLI::CallForHelp or UsageError.
  void parse(int argc, char** argv) {
    try {
      app.parse(words_of(argc, argv));
    } catch (const CLI::CallForHelp&) {
      throw;
    } catch (const CLI::ArgumentMismatch&) {
      throw UsageError(std::string(argv[argc - 1]) + " needs a value");
    } catch (const CLI::ParseError& error) {
      for (const std::string& word : app.remaining()) {
        if (word != "--") throw UsageError('"' + word + "\" is not an option");
      }
      throw UsageError(error.what());
    }
    // Values are read only now, so that --help works even beside a bad one.
    for (const auto& [option, wanted, read] : bindings) {
      for (const std::string& value : option->results()) {
        if (read(value)) continue;
        throw UsageError(option->get_name() + " takes " + wanted + ", got \"" + value + '"');
      }
    }
  }

  CLI::App app;
  std::vector<Binding> bindings;
};

Flags::Flags(const std::string& program, const std::string& summary) : parser_(new Parser) {
  CLI::App& app = parser_->app;
  app.name(program)->description(summary + "\n");
  app.set_help_flag("-h,--help", "prints this text");
  app.get_formatter()->column_width(help_column);
}

Flags::~Flags() = default;

void Flags::add_custom(const std::string& spelling, const std::string& help,
                       const std::string& default_text, const std::string& wanted, Reader read) {
  CLI::App& app = parser_->app;
  CLI::Option* option = nullptr;
  bool is_required = false;
  if (const size_t space = spelling.find(' '); space != std::string::npos) {
    option = app.add_option(spelling.substr(0, space))->option_text(spelling.substr(space + 1));
  } else if (spelling.starts_with('-')) {
    option = app.add_flag(spelling);
  } else {
    is_required = !spelling.starts_with('[');
    const size_t start = is_required ? 0 : 1;
    const std::string name = spelling.substr(start, spelling.find_first_of(".]") - start);
    // The blank text keeps CLI11 from printing a type after the name.
    option = app.add_option(name)->option_text(" ")->required(is_required);
    if (spelling.ends_with("...]")) option->expected(0, -1)->allow_extra_args();
  }
  option->description(is_required ? help : with_default(help, default_text))->take_all();
  parser_->bindings.push_back({option, wanted, std::move(read)});
}

void Flags::add(const std::string& spelling, int64_t& count, const std::string& help, int64_t least,
                int64_t most) {
  add_custom(spelling, help, std::to_string(count), whole_numbers(least, most),
             number_reader(count, least, most));
}

void Flags::add(const std::string& spelling, uint64_t& seed, const std::string& help) {
  add_custom(spelling, help, std::to_string(seed), whole_numbers<uint64_t>(0, UINT64_MAX),
             number_reader<uint64_t>(seed, 0, UINT64_MAX));
}

void Flags::add(const std::string& spelling, double& number, const std::string& help) {
  char digits[32];
  char* const end = std::to_chars(digits, std::end(digits), number, std::chars_format::general).ptr;
  add_custom(spelling, help, {digits, end}, "a number of at least 0",
             number_reader(number, 0.0, std::numeric_limits<double>::max()));
}

void Flags::add(const std::string& spelling, std::string& text, const std::string& help) {
  add_custom(spelling, help, text, "", [&text](const std::string& value) {
    text = value;
    return true;
  });
}

void Flags::add(const std::string& spelling, std::vector<std::string>& texts,
                const std::string& help) {
  add_custom(spelling, help, "", "", [&texts](const std::string& value) {
    texts.push_back(value);
    return true;
  });
}

void Flags::add(const std::string& spelling, bool& on, const std::string& help) {
  // CLI11 gives a bare switch the value "true".
  add_custom(spelling, help, "", "no value",
             [&on](const std::string& value) { return on = value == "true"; });
}

void Flags::add_choice(const std::string& spelling, std::string& choice, const std::string& help) {
  std::vector<std::string> names;
  std::string wanted;
  std::istringstream listed(spelling.substr(spelling.find(' ') + 1));
  for (std::string name; std::getline(listed, name, '|'); names.push_back(name)) {
    wanted += (names.empty() ? "" : " or ") + name;
  }
  add_custom(spelling, help, choice, wanted, [&choice, names](const std::string& value) {
    choice = value;
    return std::ranges::count(names, value) > 0;
  });
}

void Flags::start_group(const std::string& heading) {
  parser_->app.option_defaults()->group(heading);
}

int Flags::run(int argc, char** argv, const std::function<void()>& body) {
  const auto report = [&](const std::exception& error, const char* advice, int status) {
    std::fflush(stdout);
    std::fprintf(stderr, "%s: %s%s\n", parser_->app.get_name().c_str(), error.what(), advice);
    return status;
  };
  try {
    parser_->parse(argc, argv);
    body();
    return 0;
  } catch (const CLI::CallForHelp&) {
    std::fputs(parser_->app.help().c_str(), stdout);
    return 0;
  } catch (const UsageError& error) {
    return report(error, "; --help lists the options", 2);
  } catch (const Interrupted& error) {
    return report(error, "", 130);
  } catch (const std::exception& error) {
    return report(error, "", 1);
  }
}

}  // namespace cli
