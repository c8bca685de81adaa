#pragma once

#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>

#include "retape/core/error.h"

namespace retape::detail {

/// Owns an open file, or holds -1.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { reset(-1); }

  void reset(int number) {
    if (number_ >= 0) close(number_);
    number_ = number;
  }
  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

/// Makes a system call, again if a signal interrupts it.
template <class Call>
auto uninterrupted(const Call& call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

inline std::string errno_text() { return std::generic_category().message(errno); }

inline void check_path(const char* op, const std::string& path) {
  RETAPE_CHECK(path.find('\0') == std::string::npos, IoError, "{}: a path cannot hold a NUL byte",
               op);
}

}  // namespace retape::detail
