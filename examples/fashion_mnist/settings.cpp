#include "settings.h"

#include <charconv>
#include <string_view>

namespace {

constexpr uint64_t largest_count = 1'000'000'000;

uint64_t whole_number(std::string_view flag, std::string_view text, uint64_t least, uint64_t most) {
  uint64_t number = 0;
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, number);
  if (error != std::errc() || end != last || number < least || number > most) {
    throw UsageError(
        fmt::format(R"({} takes a whole number from {} to {}, got "{}")", flag, least, most, text));
  }
  return number;
}

int64_t count(std::string_view flag, std::string_view text) {
  return static_cast<int64_t>(whole_number(flag, text, 1, largest_count));
}

std::string_view model_name(std::string_view text) {
  if (text == "mlp" || text == "cnn") return text;
  throw UsageError(fmt::format(R"(--model takes mlp or cnn, got "{}")", text));
}

retape::Device device_named(std::string_view text) {
  try {
    return text;
  } catch (const retape::DeviceError&) {
    throw UsageError(fmt::format(R"(--device takes cpu, cuda or cuda:N, got "{}")", text));
  }
}

}  // namespace

Settings parse_settings(std::span<char*> arguments) {
  Settings settings;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view argument = arguments[i];
    const std::string_view flag = argument.substr(0, argument.find('='));
    const auto value = [&]() -> std::string_view {
      if (flag != argument) return argument.substr(flag.size() + 1);
      if (++i < arguments.size()) return arguments[i];
      throw UsageError(fmt::format("{} needs a value", flag));
    };

    if (flag == "--help" || flag == "-h") {
      settings.help = true;
    } else if (flag == "--model") {
      settings.model = model_name(value());
    } else if (flag == "--epochs") {
      settings.epochs = count(flag, value());
    } else if (flag == "--batch-size") {
      settings.batch_size = count(flag, value());
    } else if (flag == "--seed") {
      settings.seed = whole_number(flag, value(), 0, UINT64_MAX);
    } else if (flag == "--device") {
      settings.device = device_named(value());
    } else if (flag == "--data") {
      settings.data = value();
    } else {
      throw UsageError(fmt::format(R"("{}" is not an option)", argument));
    }
  }
  return settings;
}

std::string usage() {
  const Settings defaults;
  return fmt::format(
      R"(Trains a classifier on Fashion-MNIST and prints its accuracy on the test images.

usage: fashion_mnist [options]

  --model mlp|cnn   the network (default: {})
  --epochs N        passes over the training images (default: {})
  --batch-size N    images a step (default: {})
  --seed N          decides the first weights and the order of the images (default: {})
  --device NAME     cpu, cuda or cuda:N (default: {})
  --data FOLDER     holds the four IDX files, gzipped or not
                    (default: {})
  --help            prints this text
)",
      defaults.model, defaults.epochs, defaults.batch_size, defaults.seed, defaults.device,
      defaults.data);
}
