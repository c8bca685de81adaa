#include <algorithm>
#include <filesystem>
#include <map>
#include <unordered_set>

#include "formats.h"
#include "json.h"
#include "text.h"

// Hugging Face splits large weights over several files. The "weight_map" of an index.json beside
// them gives each tensor's name the name of its file.

namespace retape::detail {
namespace {

constexpr int64_t largest_index = 100'000'000;

/// An index is untrusted, so it can name only files in its own folder or below.
bool stays_in_folder(const std::filesystem::path& name) {
  return !name.empty() && name.is_relative() && std::ranges::count(name, "..") == 0 &&
         name.native().find('\0') == std::string::npos;
}

}  // namespace

Document read_shards(const Source& index, const std::string& path,
                     FunctionRef<Document(const std::string& path)> read_shard) {
  if (index.size() > largest_index) {
    index.reject("it is JSON of {} bytes, and an index has at most {}", index.size(),
                 largest_index);
  }
  Document json;
  const Value* map =
      member_of(parse_json(index.text(0, index.size(), "it"), json, index), "weight_map");
  if (!map || map->kind != Kind::dict) {
    index.reject(R"(it is JSON, but no index of sharded weights, which has a "weight_map")");
  }
  if (path.empty()) index.reject("it is an index of shards; load it by its path, to find them");

  std::map<std::string, StateDict> shards;
  std::vector<std::pair<std::string, const StateDict*>> owners;
  StateDict all;
  for (size_t i = 0; i < map->items.size(); i += 2) {
    const std::string& name = map->items[i]->text;
    const std::filesystem::path file = map->items[i + 1]->text;
    if (!stays_in_folder(file)) {
      index.reject("it puts {} in {}, which is no file in its folder", quote(name),
                   quote(file.native()));
    }
    const auto [shard, is_new] = shards.try_emplace(file.lexically_normal());
    if (is_new) {
      shard->second = flatten(read_shard(std::filesystem::path(path).parent_path() / shard->first));
      all.merge(shard->second);
    }
    if (!shard->second.contains(name)) {
      index.reject("it puts {} in {}, which has no such tensor", quote(name), quote(file.native()));
    }
    owners.emplace_back(name, &shard->second);
  }

  // Where several shards have a name, the index says whose tensor counts.
  std::unordered_set<std::string> unreadable;
  for (const auto& [file, shard] : shards) {
    for (const auto& [name, reason] : shard.unreadable()) unreadable.insert(name);
  }
  for (const auto& [name, shard] : owners) {
    if (!unreadable.contains(name)) all.set(name, (*shard)[name]);
  }
  return as_document(all);
}

}  // namespace retape::detail
