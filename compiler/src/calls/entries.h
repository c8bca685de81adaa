#pragma once

#include <memory>
#include <string>
#include <vector>

#include "program/executable.h"
#include "recording/trace.h"
#include "watching/snapshot.h"

namespace retape::compiler {

/// What is known of the calls that have one snapshot.
struct Entry {
  /// Notes the handles of a recording. Where one is also reached in another way, a recording cannot
  /// tell the two uses apart. So it holds only for that handle, until one with another agrees.
  void pin(const Snapshot& recorded);
  void unpin(const Snapshot& recorded);
  bool has_pinned(const Snapshot& now) const;

  std::vector<uint64_t> argument_words;
  std::shared_ptr<const Captures> captures;
  /// Absent after `captures` has grown, until the next call with these arguments.
  std::optional<std::vector<uint64_t>> captured_words = {};

  std::shared_ptr<const Trace> trace = {};
  std::shared_ptr<const Executable> executable = {};  ///< once a second recording has agreed
  std::vector<std::pair<size_t, const detail::TensorImpl*>> pins = {};
  int64_t check_interval = 0;
  int64_t replays_until_check = 0;

  int failures = 0;         ///< recordings that were of no use
  std::string reason = {};  ///< once it is given up: why its calls run eagerly
};

/// A bounded cache of entries, the latest used first.
class Entries {
 public:
  /// The entry for the arguments in `now`, which then also has that entry's captures. Or null.
  Entry* find(Snapshot& now);

  /// Adds one after `find` has failed, with the captures of the latest that had these arguments.
  /// Entries with a program and those without are each kept to `limit`.
  Entry& add(Snapshot& now, int64_t limit);

  /// Names what differs from the latest call.
  std::string what_changed(Snapshot& now) const;

  void trim(int64_t limit);

 private:
  std::vector<std::unique_ptr<Entry>> entries_;
};

}  // namespace retape::compiler
