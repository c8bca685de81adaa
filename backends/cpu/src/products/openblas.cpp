#include "openblas.h"

#include <dlfcn.h>
#include <omp.h>
#include <semaphore.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <mutex>
#include <vector>

#include "blas.h"
#include "retape/core/error.h"
#include "retape/core/exhaustion.h"

// OpenBLAS is loaded on first use: it takes three times as long to load as oneDNN, and most
// programs never call it. The plugin's run path leads to the build that CMake found.
//
// OpenBLAS maps a buffer of this size for each processor and each caller, and retries for ever if
// one does not fit. With more callers than its table of buffers holds, it prints a message and
// exits the program.

namespace retape::cpu_backend::blas {
namespace {

constexpr size_t buffer_bytes = size_t{129} << 20;
constexpr int lowest_limit = 25;

/// A semaphore that limits the threads inside OpenBLAS. Each caller takes a slot, and each slot
/// stands for a buffer that OpenBLAS has already mapped.
class BufferSlots {
 public:
  void start(const Routines& routines) {
    // Half of the table is for callers, and half for its own threads.
    const char* setting = std::strstr(routines.config(), "MAX_THREADS=");
    const auto threads = setting ? std::strtol(std::strchr(setting, '=') + 1, nullptr, 10) : 0;
    limit_ = std::max(lowest_limit, static_cast<int>(threads));
    sem_init(&free_, 0, 0);
  }

  void take(const Routines& routines) {
    if (sem_trywait(&free_) == 0) return;
    const std::lock_guard lock(growing_);
    if (sem_trywait(&free_) == 0) return;
    if (count_ < limit_) add_one(routines);
    wait();
  }

  void give(int count) {
    while (count-- > 0) sem_post(&free_);
  }

 private:
  void wait() {
    while (sem_wait(&free_) != 0) {
    }
  }

  // Adds a slot. Taking all the existing buffers and one more forces OpenBLAS to map a new one now,
  // just after the check that it fits.
  void add_one(const Routines& routines) {
    std::vector<std::unique_ptr<void, void (*)(void*)>> held;
    held.reserve(count_ + 1);
    for (int slot = 0; slot < count_; ++slot) wait();
    try {
      detail::require_room(buffer_bytes, "OpenBLAS");
    } catch (...) {
      give(count_);
      throw;
    }
    ++count_;
    while (routines.take_buffer && std::ssize(held) < count_) {
      held.emplace_back(routines.take_buffer(0), routines.give_buffer);
    }
    held.clear();
    give(count_);
  }

  sem_t free_ = {};
  std::mutex growing_;
  int limit_ = 0;
  int count_ = 0;
};

constinit std::atomic<bool> is_loaded = false;
constinit Routines routines = {};
constinit BufferSlots buffer_slots;

void* open_library() {
  constexpr int mode = RTLD_NOW | RTLD_LOCAL;
#ifdef RETAPE_OPENBLAS_FOLDER
  if (void* found = dlopen(RETAPE_OPENBLAS_FOLDER "/" RETAPE_OPENBLAS_SONAME, mode)) return found;
#endif
  void* library = dlopen(RETAPE_OPENBLAS_SONAME, mode);
  RETAPE_CHECK(library, DeviceError, "this op needs OpenBLAS, which cannot be loaded: {}",
               dlerror());
  return library;
}

template <class Function>
void find(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, name));
  RETAPE_CHECK(function, DeviceError, "{} has no {}", RETAPE_OPENBLAS_SONAME, name);
}

void find_fortran(void* library, Routines& found) {
  constexpr const char* names[] = {"potrf", "getrf", "getrs", "trsm",  "gemm",
                                   "geqrf", "orgqr", "syevd", "gesdd", "geev"};
  static_assert(std::size(names) == static_cast<size_t>(Fortran::count));
  for (int type = 0; type < 4; ++type) {
    for (size_t routine = 0; routine < std::size(names); ++routine) {
      std::string_view name = names[routine];
      if (type >= 2 && name == "orgqr") name = "ungqr";
      if (type >= 2 && name == "syevd") name = "heevd";
      found.fortran[type][routine] =
          dlsym(library, fmt::format("{}{}_", "sdcz"[type], name).c_str());
    }
  }
}

}  // namespace

void load() {
  if (is_loaded.load(std::memory_order_acquire)) return;
  const detail::ForkDelay delay;
  detail::require_room((omp_get_num_procs() + 1) * buffer_bytes, "OpenBLAS");
  void* library = open_library();
  Routines found = {};
  find(library, "cblas_sgemm", found.sgemm);
  find(library, "cblas_dgemm", found.dgemm);
  find(library, "cblas_cgemm", found.cgemm);
  find(library, "cblas_zgemm", found.zgemm);
  find(library, "openblas_get_config", found.config);
  find_fortran(library, found);
  // No header declares these two, so a build may hide them.
  found.take_buffer = reinterpret_cast<void* (*)(int)>(dlsym(library, "blas_memory_alloc"));
  found.give_buffer = reinterpret_cast<void (*)(void*)>(dlsym(library, "blas_memory_free"));

  static constinit std::mutex loading;
  const std::lock_guard lock(loading);
  if (is_loaded) return;
  routines = found;
  buffer_slots.start(routines);
  // OpenBLAS's own fork handler frees its buffers even while calls are running, so retape's handler
  // must run first and wait for those calls.
  detail::precede_fork_handlers();
  is_loaded = true;
}

OpenBlas::OpenBlas() {
  load();
  buffer_slots.take(routines);
}

OpenBlas::~OpenBlas() { buffer_slots.give(1); }

const Routines* OpenBlas::operator->() const { return &routines; }

}  // namespace retape::cpu_backend::blas
