#pragma once

#include <string>
#include <vector>

namespace retape::detail {

/// The return addresses of this thread. They are cheap to take, and are named only when printed.
class CallStack {
 public:
  CallStack();

  /// A line for each of the program's frames, innermost first, with file and line under -g.
  std::string text() const;

 private:
  std::vector<void*> addresses_;
};

}  // namespace retape::detail
