#include "ops/samples/samples.h"

#include <cstdlib>
#include <string_view>

#include "ops/samples/entry.h"

namespace retape::testing {
namespace {

struct EntryDefinition {
  void (*fill)(Entry&);
  Operands operands;
};

std::multimap<std::string, EntryDefinition>& definitions() {
  static std::multimap<std::string, EntryDefinition> all;
  return all;
}

/// Each entry starts from the same seed, so that adding one changes the inputs of no other.
Entry filled(const EntryDefinition& definition) {
  manual_seed(0);
  Entry entry{definition.operands};
  definition.fill(entry);
  return entry;
}

/// A copy with history and the same strides, which an in-place sample may write to.
Tensor writable(const Tensor& input) {
  if (input.is_contiguous()) return input.clone();
  int64_t span = 1;
  for (int64_t d = 0; d < input.dim(); ++d) span += (input.size(d) - 1) * input.stride(d);
  return zeros(span, input.options()).as_strided(input.shape(), input.stride()).copy_(input);
}

/// A sample without inputs or arguments from `any` would make the same call in every round.
bool can_be_mutated(const Sample& sample) {
  return !sample.inputs.empty() || std::string_view(sample.text).find("any") != std::string::npos;
}

wild::Call derived_call(const Sample& sample, Operands operands, int64_t samples_in_entry) {
  std::vector<wild::Example> examples;
  std::string text = sample.text;
  for (const Tensor& input : sample.inputs) {
    text +=
        fmt::format(", {} is {}", static_cast<char>('a' + examples.size()), brief(input.shape()));
    examples.emplace_back(input);
  }
  const auto run = [examples, function = sample.function](Arguments& any) {
    Tensor inputs[4];
    for (size_t i = 0; i < examples.size(); ++i) inputs[i] = any.like(examples[i]);
    return function(any, inputs[0], inputs[1], inputs[2], inputs[3]);
  };
  return {run, text, operands, samples_in_entry};
}

}  // namespace

bool add_entry(const char* op, void (*fill)(Entry&), Operands operands) {
  // RETAPE_OPS, such as "add,mul", limits every test of the samples to those entries.
  const char* wanted = std::getenv("RETAPE_OPS");  // NOLINT(concurrency-mt-unsafe): before main
  if (wanted && fmt::format(",{},", wanted).find(fmt::format(",{},", op)) == std::string::npos) {
    return false;
  }
  definitions().emplace(op, EntryDefinition{fill, operands});
  return true;
}

std::vector<Tensor> Sample::operator()(std::vector<Tensor> arguments) const {
  manual_seed(1);
  return unseeded(std::move(arguments));
}

std::vector<Tensor> Sample::unseeded(std::vector<Tensor> arguments) const {
  for (Tensor& argument : arguments) argument = writable(argument);
  arguments.resize(4);
  const auto ignore = [](const std::string& /*mutation*/) {};
  Arguments unmutated(0, Operands::also_huge, ignore);
  return function(unmutated, arguments[0], arguments[1], arguments[2], arguments[3]);
}

const std::multimap<std::string, Sample>& all_samples() {
  static std::multimap<std::string, Sample> all;
  if (!all.empty()) return all;
  for (const auto& [op, definition] : definitions()) {
    for (const auto& [sample, operands] : filled(definition).samples) all.emplace(op, sample);
  }
  return all;
}

wild::Calls all_wild_calls() {
  wild::Calls all;
  for (const auto& [op, definition] : definitions()) {
    const Entry entry = filled(definition);
    all.insert(all.end(), entry.wild_calls.begin(), entry.wild_calls.end());
    for (const auto& [sample, operands] : entry.samples) {
      if (!can_be_mutated(sample)) continue;
      all.push_back(derived_call(sample, operands, std::ssize(entry.samples)));
    }
  }
  return all;
}

}  // namespace retape::testing
