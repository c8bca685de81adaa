#pragma once

#include <optional>
#include <string>

#include "proto.h"

namespace retape::detail {

/// The fields that every event starts with. Without a time it is of now.
Proto event_at(int64_t step, std::optional<double> walltime);

/// A new file of TensorBoard's events. It buffers nothing, so a kill cuts off at most the event
/// that is being written, and readers stop before that.
class EventFile {
 public:
  /// Makes the folder if it is missing.
  EventFile(const std::string& folder, const std::string& suffix);
  EventFile(const EventFile&) = delete;
  EventFile& operator=(const EventFile&) = delete;
  ~EventFile();

  /// If it throws, the file is as it was.
  void append(const Proto& event);
  void sync() const;

 private:
  [[noreturn]] void fail_with(int error) const;

  std::string path_;
  int descriptor_ = -1;
};

}  // namespace retape::detail
