#include "retape/io/state_dict.h"

#include <algorithm>
#include <bit>
#include <map>

namespace retape {
namespace {

using Slots = std::vector<uint32_t>;
constexpr uint32_t vacant = UINT32_MAX;

const std::string& name_of(const NamedTensor& entry) { return entry.name; }
const std::string& name_of(const StateDict::Note& note) { return note.first; }

/// The slot that holds the position of `name`, or the vacant one where it belongs.
template <class Item>
size_t slot_for(const std::vector<Item>& items, const Slots& slots, std::string_view name) {
  const size_t mask = slots.size() - 1;
  size_t slot = std::hash<std::string_view>()(name) & mask;
  while (slots[slot] != vacant && name_of(items[slots[slot]]) != name) slot = (slot + 1) & mask;
  return slot;
}

template <class Item>
uint32_t position_of(const std::vector<Item>& items, const Slots& slots, std::string_view name) {
  return slots.empty() ? vacant : slots[slot_for(items, slots, name)];
}

template <class Item>
void reindex(const std::vector<Item>& items, Slots& slots) {
  slots.assign(std::bit_ceil(4 * items.size() + 4), vacant);
  for (uint32_t i = 0; i < items.size(); ++i) slots[slot_for(items, slots, name_of(items[i]))] = i;
}

template <class Item>
void put(std::vector<Item>& items, Slots& slots, Item item) {
  if (2 * items.size() >= slots.size()) reindex(items, slots);
  uint32_t& position = slots[slot_for(items, slots, name_of(item))];
  if (position != vacant) {
    items[position] = std::move(item);
    return;
  }
  items.push_back(std::move(item));
  position = static_cast<uint32_t>(items.size() - 1);
}

template <class Item>
bool take_out(std::vector<Item>& items, Slots& slots, std::string_view name) {
  const uint32_t position = position_of(items, slots, name);
  if (position == vacant) return false;
  items.erase(items.begin() + position);
  reindex(items, slots);
  return true;
}

}  // namespace

StateDict::StateDict(std::initializer_list<NamedTensor> entries) {
  for (const auto& [name, tensor] : entries) set(name, tensor);
}

StateDict::StateDict(const std::vector<NamedTensor>& entries) {
  for (const auto& [name, tensor] : entries) set(name, tensor);
}

StateDict StateDict::clone() const {
  // Module::state_dict gives a tied tensor as several handles, so ties are told by their elements.
  const auto are_tied = [](const Tensor& a, const Tensor& b) {
    return a.is_same(b) || (!a.requires_grad() && !b.requires_grad() && a.dtype() == b.dtype() &&
                            a.impl().history.alias_id == b.impl().history.alias_id &&
                            a.shape() == b.shape() && a.stride() == b.stride());
  };
  std::multimap<std::pair<const void*, int64_t>, size_t> by_start;
  StateDict copy = *this;
  for (size_t i = 0; i < entries_.size(); ++i) {
    const Tensor& tensor = entries_[i].tensor;
    if (!tensor.defined()) continue;
    const std::pair<const void*, int64_t> start(tensor.impl().storage.get(), tensor.impl().offset);
    const auto [first, last] = by_start.equal_range(start);
    const auto tie = std::find_if(first, last, [&](const auto& earlier) {
      return are_tied(entries_[earlier.second].tensor, tensor);
    });
    copy.entries_[i].tensor = tie != last ? copy.entries_[tie->second].tensor : tensor.clone();
    if (tie == last) by_start.emplace(start, i);
  }
  return copy;
}

bool StateDict::contains(std::string_view name) const {
  return position_of(entries_, entry_index_, name) != vacant ||
         position_of(unreadable_, unreadable_index_, name) != vacant;
}

// Whatever lies inside an unreadable entry is unreadable too.
void StateDict::check_readable(std::string_view name) const {
  if (unreadable_.empty()) return;
  for (size_t end = name.size(); end != std::string_view::npos; end = name.rfind('.')) {
    name = name.substr(0, end);
    const uint32_t position = position_of(unreadable_, unreadable_index_, name);
    RETAPE_CHECK(position == vacant, IoError, R"(StateDict: "{}" cannot be read: {})", name,
                 unreadable_[position].second);
  }
}

const Tensor& StateDict::operator[](std::string_view name) const& {
  const uint32_t position = position_of(entries_, entry_index_, name);
  if (position == vacant) check_readable(name);
  RETAPE_CHECK(position != vacant, IndexError, R"(StateDict: none of its {} tensors is named "{}")",
               size(), name);
  return entries_[position].tensor;
}

void StateDict::set(std::string name, Tensor tensor) {
  RETAPE_CHECK(tensor.defined(), ValueError, R"(StateDict: "{}" is an undefined tensor)", name);
  take_out(unreadable_, unreadable_index_, name);
  put(entries_, entry_index_, {std::move(name), std::move(tensor)});
}

bool StateDict::erase(std::string_view name) {
  return take_out(entries_, entry_index_, name) || take_out(unreadable_, unreadable_index_, name);
}

void StateDict::merge(const StateDict& other, std::string_view prefix) {
  if (&other == this) {
    merge(StateDict(other), prefix);
    return;
  }
  for (const auto& [name, tensor] : other) set(std::string(prefix) + name, tensor);
  for (const auto& [key, text] : other.metadata_) set_metadata(std::string(prefix) + key, text);
  for (const auto& [name, why] : other.unreadable_) set_unreadable(std::string(prefix) + name, why);
}

StateDict StateDict::under(std::string_view prefix) const {
  StateDict part;
  for (const auto& [name, tensor] : entries_) {
    if (name.starts_with(prefix)) part.set(name.substr(prefix.size()), tensor);
  }
  for (const auto& [key, text] : metadata_) {
    if (key.starts_with(prefix)) part.set_metadata(key.substr(prefix.size()), text);
  }
  for (const auto& [name, reason] : unreadable_) {
    if (name.starts_with(prefix)) part.set_unreadable(name.substr(prefix.size()), reason);
  }
  if (part.empty() && part.unreadable_.empty()) check_readable(prefix);
  return part;
}

std::optional<std::string> StateDict::metadata(std::string_view key) const {
  const uint32_t position = position_of(metadata_, note_index_, key);
  if (position != vacant) return metadata_[position].second;
  check_readable(key);
  return std::nullopt;
}

void StateDict::set_metadata(std::string key, std::string text) {
  put(metadata_, note_index_, {std::move(key), std::move(text)});
}

void StateDict::set_unreadable(std::string name, std::string reason) {
  take_out(entries_, entry_index_, name);
  put(unreadable_, unreadable_index_, {std::move(name), std::move(reason)});
}

}  // namespace retape
