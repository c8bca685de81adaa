#include "calls/entries.h"

#include <algorithm>
#include <unordered_set>

namespace retape::compiler {
namespace {

std::vector<uint64_t> copy_of(Words words) { return {words.begin(), words.end()}; }

bool have_same_words(Words a, Words b) {
  return a.size() == b.size() && std::equal(a.data(), a.data() + a.size(), b.data());
}

}  // namespace

void Entry::pin(const Snapshot& recorded) {
  const detail::Watch& watch = recorded.watch();
  // A member that a module does not list shows in its bytes.
  const std::unordered_set<uint64_t> words(watch.words.begin(), watch.words.end());
  pins.clear();
  for (size_t i = 0; i < watch.tensors.size(); ++i) {
    if (watch.trusts_captures || words.contains(reinterpret_cast<uintptr_t>(watch.tensors[i])))
      pins.emplace_back(i, watch.tensors[i]);
  }
}

void Entry::unpin(const Snapshot& recorded) {
  std::erase_if(pins,
                [&](const auto& pin) { return recorded.watch().tensors[pin.first] != pin.second; });
}

bool Entry::has_pinned(const Snapshot& now) const {
  return std::ranges::all_of(
      pins, [&](const auto& pin) { return now.watch().tensors[pin.first] == pin.second; });
}

Entry* Entries::find(Snapshot& now) {
  const Captures* taken = nullptr;
  for (auto at = entries_.begin(); at != entries_.end(); ++at) {
    Entry& entry = **at;
    if (!have_same_words(entry.argument_words, now.argument_words())) continue;
    if (!entry.captured_words)
      entry.captures = std::make_shared<Captures>(entry.captures->without_dropped());
    if (std::exchange(taken, entry.captures.get()) != entry.captures.get())
      now.take(*entry.captures);
    if (!entry.captured_words) entry.captured_words = copy_of(now.captured_words());
    if (!have_same_words(*entry.captured_words, now.captured_words())) continue;
    std::rotate(entries_.begin(), at, at + 1);
    return &entry;
  }
  return nullptr;
}

std::string Entries::what_changed(Snapshot& now) const {
  if (entries_.empty()) return "";
  const Entry& latest = *entries_.front();
  if (have_same_words(latest.argument_words, now.argument_words())) now.take(*latest.captures);
  return now.first_difference(latest.argument_words,
                              latest.captured_words ? Words(*latest.captured_words) : Words());
}

Entry& Entries::add(Snapshot& now, int64_t limit) {
  auto entry =
      std::make_unique<Entry>(Entry{copy_of(now.argument_words()), std::make_shared<Captures>()});
  const auto like = std::ranges::find(entries_, entry->argument_words, &Entry::argument_words);
  if (like != entries_.end()) {
    const std::shared_ptr<const Captures>& known = (*like)->captures;
    entry->captures =
        known->has_dropped() ? std::make_shared<Captures>(known->without_dropped()) : known;
  }
  std::erase_if(entries_, [](const auto& each) { return each->captures->has_dropped(); });
  now.take(*entry->captures);
  entry->captured_words = copy_of(now.captured_words());
  entries_.insert(entries_.begin(), std::move(entry));
  trim(limit);
  return *entries_.front();
}

void Entries::trim(int64_t limit) {
  int64_t counts[2] = {};
  std::erase_if(entries_,
                [&](const auto& each) { return ++counts[each->executable ? 1 : 0] > limit; });
}

}  // namespace retape::compiler
