#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <fstream>
#include <iterator>
#include <string>

// What a host can see of its own process. It needs no retape.

namespace retape::testing {

inline constexpr size_t kib = 1024;
inline constexpr size_t mib = kib * kib;

inline std::string contents(const std::string& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

inline size_t status_field(const std::string& name) {
  const std::string status = contents("/proc/self/status");
  return std::stoul(status.substr(status.find('\n' + name + ':') + name.size() + 2));
}

inline size_t thread_count() { return status_field("Threads"); }
inline size_t resident_bytes() { return status_field("VmRSS") << 10; }
inline size_t mapped_bytes() { return status_field("VmSize") << 10; }

inline bool is_mapped(const char* library) {
  return contents("/proc/self/maps").find(library) != std::string::npos;
}

/// For programs in which no test framework can run.
inline void expect(bool holds, const char* claim) {
  if (holds) return;
  std::fprintf(stderr, "not true: %s\n", claim);
  std::_Exit(1);
}

/// Runs `body` in a forked child. Returns "" if it gave true, and otherwise how the child ended.
template <class Body>
std::string failure_in_child(const Body& body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);  // ends a deadlock
    try {
      std::_Exit(body() ? 0 : 1);
    } catch (const std::exception& error) {
      expect(false, error.what());
    }
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) return "there was no child";
  if (WIFSIGNALED(status)) return strsignal(WTERMSIG(status));
  return status == 0 ? "" : "exit status " + std::to_string(WEXITSTATUS(status));
}

}  // namespace retape::testing
