#pragma once

#include "retape/core/generator.h"

// Not exported: for use inside libretape only. Each lasts until the end of the scope, and affects
// the calling thread alone.

namespace retape::detail {

/// Makes default_generator() another one.
class UsingGenerator {
 public:
  explicit UsingGenerator(Generator& generator);
  UsingGenerator(const UsingGenerator&) = delete;
  UsingGenerator& operator=(const UsingGenerator&) = delete;
  ~UsingGenerator();

 private:
  Generator* previous_;
};

/// Whether the program has seeded the default generator. Restoring a saved state does not count.
bool is_run_seeded();

/// Keeps CPU kernels from starting threads.
class OnOneThread {
 public:
  OnOneThread();
  OnOneThread(const OnOneThread&) = delete;
  OnOneThread& operator=(const OnOneThread&) = delete;
  ~OnOneThread();

 private:
  bool previous_;
};

}  // namespace retape::detail
