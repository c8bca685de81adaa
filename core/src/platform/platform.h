#pragma once

#include <pthread.h>

#include <cstddef>
#include <cstdint>
#include <string>

// Everything that core needs beyond POSIX. The files of this folder are written for Linux with
// glibc, and a port replaces only them.

namespace retape::detail::platform {

/// How many processors' worth of time the process's cgroups allow, rounded up. INT_MAX for any.
int cpu_quota();

/// How long this thread has ever been ready to run without a core. Zero if the system does not say.
int64_t nanoseconds_waited();

/// False if the process may ever have started a thread.
bool is_single_threaded();

/// An unlocked lock, at which a waiting writer goes before later readers.
inline constexpr pthread_rwlock_t lock_preferring_writers =
    PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

/// Has malloc give the free pages inside its heaps back to the system.
void trim_heaps();

/// Asks for huge pages under a block that is aligned to them.
void prefer_huge_pages(void* block, size_t bytes);

/// Whether `bytes` of address space could be mapped now.
bool can_map(size_t bytes);

/// Null if the variable is unset, or if the program has more rights than the user who set it.
const char* trusted_variable(const char* name);

/// The absolute folder that holds libretape.
std::string library_folder();

/// Keeps libretape in the process through any dlclose. Returns false if it could not.
bool stay_loaded();

/// Whether a shared library ends before the segments that it declares do. The loader would map
/// them all the same, and the process would die on touching them.
bool is_truncated_library(const std::string& path);

}  // namespace retape::detail::platform
