#pragma once

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <string>

#include "io/scratch.h"

namespace retape::testing {

/// Runs `write` twice where no file can grow beyond 4 bytes. It must throw IoError the first time,
/// is killed at that point the second time, and must leave the file at `path` as it was.
inline bool survives_full_disk(const std::string& path, FunctionRef<void()> write) {
  const auto status_with = [&](void (*on_full)(int)) {
    const pid_t child = fork();
    if (child == 0) {
      const rlimit limit = {4, 4};
      setrlimit(RLIMIT_FSIZE, &limit);
      std::signal(SIGXFSZ, on_full);
      try {
        write();
      } catch (const IoError&) {
        _exit(0);
      }
      _exit(1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    return status;
  };
  const std::string old = contents(path);
  return status_with(SIG_IGN) == 0 &&
         WTERMSIG(status_with([](int) { raise(SIGKILL); })) == SIGKILL && contents(path) == old;
}

}  // namespace retape::testing
