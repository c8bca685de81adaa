#pragma once

#include <memory>
#include <string>
#include <vector>

#include "program/executable.h"
#include "recording/compiled_node.h"
#include "retape/core/fork.h"

namespace retape::compiler {

/// What a report says, except for the count of replays, which take no lock.
class Statistics {
 public:
  void count_recording();
  void count_eager(const std::string& reason);
  void add(const std::shared_ptr<const Executable>& forward,
           const std::shared_ptr<BackwardPrograms>& backward);

  CompileReport report();

 private:
  struct Programs {
    std::weak_ptr<const Executable> forward;
    std::weak_ptr<BackwardPrograms> backward;
  };

  detail::ObjectMutex mutex_;
  CompileReport counts_;
  std::vector<Programs> programs_;
};

}  // namespace retape::compiler
