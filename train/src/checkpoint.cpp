#include "retape/train/checkpoint.h"

#include <algorithm>
#include <charconv>

#include "retape/distributed.h"
#include "retape/distributed/detail/agreement.h"
#include "retape/distributed/detail/generators.h"
#include "retape/io/detail/saved_numbers.h"
#include "retape/io/files.h"

namespace retape::train {
namespace {

using detail::as_saved;

// A part's name cannot hold a hyphen, so these keys never collide with a part's.
constexpr const char* version_key = "retape-checkpoint";
constexpr const char* parts_key = "retape-parts";

bool is_plain_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](char c) {
    return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  });
}

/// Sorting makes equal states give equal bytes, in whatever order they were built.
StateDict sorted(const StateDict& state) {
  std::vector<NamedTensor> entries(state.begin(), state.end());
  std::ranges::sort(entries, {}, &NamedTensor::name);
  std::vector<StateDict::Note> notes = state.metadata();
  std::ranges::sort(notes);
  StateDict result;
  for (auto& [name, tensor] : entries) result.set(std::move(name), std::move(tensor));
  for (auto& [key, text] : notes) result.set_metadata(std::move(key), std::move(text));
  return result;
}

StateDict copied_to_host(const StateDict& state) {
  StateDict copy = state;
  for (const auto& [name, tensor] : state) {
    copy.set(name, tensor.device().is_cpu() ? tensor.detach().clone() : tensor.detach().cpu());
  }
  return copy;
}

void check_version(const StateDict& file, const std::string& path) {
  const std::optional<std::string> text = file.metadata(version_key);
  RETAPE_CHECK(text, IoError,
               "{}: it is not a training checkpoint; for weights alone, use load_state_dict", path);
  int64_t version = 0;
  const char* last = text->data() + text->size();
  const auto [end, error] = std::from_chars(text->data(), last, version);
  RETAPE_CHECK(error == std::errc() && end == last && version >= 1, IoError,
               R"({}: "{}" is no version of the checkpoint format)", path, *text);
  RETAPE_CHECK(
      version <= Checkpoint::format_version, IoError,
      "{}: it is a checkpoint of version {}, and this retape reads up to version {}; use a "
      "later release",
      path, version, Checkpoint::format_version);
}

}  // namespace

Checkpoint::Checkpoint() : Checkpoint(CheckpointOptions()) {}

Checkpoint::Checkpoint(const CheckpointOptions& options) : options_(options) {
  add("generator", default_generator());
}

bool Checkpoint::is_shared() const { return !options_.local && distributed::world_size() > 1; }

Checkpoint& Checkpoint::add(std::string name, CheckpointPart part) {
  RETAPE_CHECK(is_plain_name(name), ValueError,
               R"(Checkpoint: a part's name is of letters, digits and underscores, got "{}")",
               name);
  RETAPE_CHECK(std::ranges::none_of(parts_, [&](const auto& other) { return other.first == name; }),
               ValueError, R"(Checkpoint: it has a part named "{}" already)", name);
  RETAPE_CHECK(part.state_dict && part.load_state_dict, ValueError,
               R"(Checkpoint: part "{}" needs state_dict and load_state_dict)", name);
  parts_.emplace_back(std::move(name), std::move(part));
  return *this;
}

Checkpoint& Checkpoint::add(std::string name, Generator& generator) {
  const auto save = [&generator] {
    const GeneratorState state = generator.get_state();
    return StateDict{{"seed", as_saved(static_cast<int64_t>(state.seed))},
                     {"offset", as_saved(static_cast<int64_t>(state.offset))}};
  };
  const auto read = [name](const StateDict& saved) {
    const auto bits = [&](const char* field) {
      return static_cast<uint64_t>(detail::saved_integer(name, saved, field, INT64_MIN));
    };
    return GeneratorState{bits("seed"), bits("offset")};
  };
  const auto load = [&generator, read](const StateDict& saved) {
    generator.set_state(read(saved));
  };
  add(name, CheckpointPart{save, load, read});
  generators_.emplace_back(std::move(name), &generator);
  return *this;
}

Checkpoint& Checkpoint::add(std::string name, int64_t& count) {
  const auto save = [&count] { return StateDict{{"value", as_saved(count)}}; };
  const auto load = [&count, name](const StateDict& saved) {
    count = detail::saved_integer(name, saved, "value", INT64_MIN);
  };
  return add(std::move(name), CheckpointPart{save, load});
}

Checkpoint& Checkpoint::add(std::string name, double& number) {
  const auto save = [&number] { return StateDict{{"value", as_saved(number)}}; };
  const auto load = [&number, name](const StateDict& saved) {
    number = detail::saved_number(name, saved, "value");
  };
  return add(std::move(name), CheckpointPart{save, load});
}

void Checkpoint::save(const std::string& path) const {
  const std::string call = "Checkpoint::save to " + path;
  if (is_shared()) detail::agree_on(call);
  StateDict file;
  std::string names;
  for (const auto& [name, part] : parts_) {
    file.merge(part.state_dict(), name + ".");
    names += (names.empty() ? "" : ",") + name;
  }
  file.set_metadata(version_key, std::to_string(format_version));
  file.set_metadata(parts_key, names);
  const auto write = [&] { retape::save(sorted(file), path, {.format = FileFormat::safetensors}); };
  if (!is_shared()) return write();
  for (const auto& [name, generator] : generators_) detail::add_all_ranks(file, name, *generator);
  detail::on_first_rank(call, write);
}

StateDict Checkpoint::read(const std::string& path) const {
  if (!is_shared()) return retape::load(path);
  const std::string call = "Checkpoint::load from " + path;
  std::string bytes;
  detail::on_first_rank(call, [&] { bytes = save_to_bytes(retape::load(path)); });
  StateDict file = load_from_bytes(detail::first_text(call, std::move(bytes)));
  for (const auto& [name, generator] : generators_) detail::choose_own_rank(file, name, *generator);
  return file;
}

void Checkpoint::load(const std::string& path) const {
  const StateDict file = read(path);
  check_version(file, path);
  const std::string names = file.metadata(parts_key).value_or("");
  for (const auto& [name, part] : parts_) {
    const bool is_saved = ("," + names + ",").find("," + name + ",") != std::string::npos;
    RETAPE_CHECK(is_saved || part.is_optional, IoError, R"({}: it has no part named "{}", only {})",
                 path, name, names);
    if (part.check_state_dict) part.check_state_dict(file.under(name + "."));
  }

  std::vector<std::pair<const CheckpointPart*, StateDict>> undo;
  try {
    for (const auto& [name, part] : parts_) {
      if (part.check_state_dict) continue;
      undo.emplace_back(&part, copied_to_host(part.state_dict()));
      part.load_state_dict(file.under(name + "."));
    }
  } catch (...) {
    for (const auto& [part, before] : undo) part->load_state_dict(before);
    throw;
  }
  for (const auto& [name, part] : parts_) {
    if (part.check_state_dict) part.load_state_dict(file.under(name + "."));
  }
}

}  // namespace retape::train
