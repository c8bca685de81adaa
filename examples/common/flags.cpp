#include "common/flags.h"

#include <fmt/core.h>
#include <retape/core/error.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdio>

#include "common/interrupt.h"

namespace example {
namespace {

constexpr int64_t largest_count = 1'000'000'000;
constexpr size_t help_width = 80;

using Text = std::string_view;

[[noreturn]] void refuse(Text flag, Text wanted, Text value) {
  throw UsageError(fmt::format(R"({} takes {}, got "{}")", flag, wanted, value));
}

template <class T>
bool read_number(Text text, T& number) {
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, number);
  return error == std::errc() && end == last;
}

template <class T>
T whole_number(Text flag, Text text, T least, T most) {
  T number = 0;
  if (read_number(text, number) && number >= least && number <= most) return number;
  refuse(flag, fmt::format("a whole number from {} to {}", least, most), text);
}

}  // namespace

Flags::Flags(std::string program, std::string summary)
    : program_(std::move(program)), summary_(std::move(summary)) {}

Text Flags::Option::flag() const { return Text(spelling).substr(0, spelling.find(' ')); }

void Flags::add(std::string spelling, int64_t& count, std::string help, int64_t least) {
  const auto read = [&count, least](Text flag, Text value) {
    count = whole_number(flag, value, least, largest_count);
  };
  options_.push_back({std::move(spelling), std::move(help), std::to_string(count), read});
}

void Flags::add(std::string spelling, uint64_t& seed, std::string help) {
  const auto read = [&seed](Text flag, Text value) {
    seed = whole_number<uint64_t>(flag, value, 0, UINT64_MAX);
  };
  options_.push_back({std::move(spelling), std::move(help), std::to_string(seed), read});
}

void Flags::add(std::string spelling, double& non_negative, std::string help) {
  const auto read = [&non_negative](Text flag, Text value) {
    if (!read_number(value, non_negative) || !std::isfinite(non_negative) || non_negative < 0) {
      refuse(flag, "a number of at least 0", value);
    }
  };
  options_.push_back({std::move(spelling), std::move(help), fmt::format("{}", non_negative), read});
}

void Flags::add(std::string spelling, std::string& text, std::string help) {
  options_.push_back(
      {std::move(spelling), std::move(help), text, [&text](Text, Text value) { text = value; }});
}

void Flags::add(std::string spelling, retape::Device& device, std::string help) {
  const auto read = [&device](Text flag, Text value) {
    try {
      device = value;
    } catch (const retape::DeviceError&) {
      refuse(flag, "cpu, cuda or cuda:N", value);
    }
  };
  options_.push_back({std::move(spelling), std::move(help), fmt::format("{}", device), read});
}

void Flags::add(std::string spelling, bool& on, std::string help) {
  options_.push_back({std::move(spelling), std::move(help), "", [&on](Text, Text) { on = true; }});
}

void Flags::add_choice(std::string spelling, std::string& choice, std::string help) {
  const std::string listed = spelling.substr(spelling.find(' ') + 1);
  const auto read = [&choice, listed](Text flag, Text value) {
    std::string wanted;
    for (size_t start = 0; start <= listed.size();) {
      const Text name = Text(listed).substr(start, listed.find('|', start) - start);
      if (name == value) {
        choice = value;
        return;
      }
      wanted += fmt::format("{}{}", start == 0 ? "" : " or ", name);
      start += name.size() + 1;
    }
    refuse(flag, wanted, value);
  };
  options_.push_back({std::move(spelling), std::move(help), choice, read});
}

void Flags::add_argument(std::string name, std::string& text, std::string help) {
  arguments_.push_back(
      {std::move(name), std::move(help), "", [&text](Text, Text value) { text = value; }});
}

void Flags::parse(std::span<char*> words) const {
  auto argument = arguments_.begin();
  for (size_t i = 0; i < words.size(); ++i) {
    const Text word = words[i];
    if (!word.starts_with('-') && argument != arguments_.end()) {
      (argument++)->read("", word);
      continue;
    }
    const Text flag = word.substr(0, word.find('='));
    const auto option = std::ranges::find(options_, flag, &Option::flag);
    if (option == options_.end()) throw UsageError(fmt::format(R"("{}" is not an option)", word));
    if (!option->takes_value()) {
      if (flag != word) refuse(flag, "no value", word.substr(flag.size() + 1));
      option->read(flag, "");
    } else if (flag != word) {
      option->read(flag, word.substr(flag.size() + 1));
    } else if (++i < words.size()) {
      option->read(flag, words[i]);
    } else {
      throw UsageError(fmt::format("{} needs a value", flag));
    }
  }
  if (argument != arguments_.end()) throw UsageError(argument->spelling + " is missing");
}

std::string Flags::usage() const {
  std::vector<Option> rows = arguments_;
  rows.insert(rows.end(), options_.begin(), options_.end());
  rows.push_back({"--help", "prints this text", "", {}});
  size_t column = 0;
  for (const Option& row : rows) column = std::max(column, row.spelling.size() + 2);

  std::string text = fmt::format("{}\n\nusage: {} [options]", summary_, program_);
  for (const Option& argument : arguments_) text += " " + argument.spelling;
  text += "\n\n";
  for (const Option& row : rows) {
    std::string line = fmt::format("  {:{}}{}", row.spelling, column, row.help);
    if (!row.default_text.empty()) {
      const std::string note = fmt::format("(default: {})", row.default_text);
      line += line.size() + note.size() < help_width ? " " : "\n" + std::string(column + 2, ' ');
      line += note;
    }
    text += line + "\n";
  }
  return text;
}

int Flags::run(int argc, char** argv, retape::FunctionRef<void()> body) const {
  const std::span<char*> words(argv + 1, argv + argc);
  if (std::ranges::any_of(words, [](Text word) { return word == "--help" || word == "-h"; })) {
    fmt::print("{}", usage());
    return 0;
  }
  const auto report = [&](const std::exception& error, Text advice, int status) {
    std::fflush(stdout);
    fmt::print(stderr, "{}: {}{}\n", program_, error.what(), advice);
    return status;
  };
  try {
    parse(words);
    body();
    return 0;
  } catch (const UsageError& error) {
    return report(error, "; --help lists the options", 2);
  } catch (const Interrupted& error) {
    return report(error, "", 130);
  } catch (const std::exception& error) {
    return report(error, "", 1);
  }
}

}  // namespace example
