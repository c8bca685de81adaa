// Prints the default thread count on a machine of 16 processors whose /proc/self is the folder
// that the argument names. Without an argument, the machine is the real one.

#include <dlfcn.h>

#include <cstdio>
#include <string>
#include <string_view>

#include "retape/core/threads.h"

namespace {

constinit const char* proc_self = nullptr;

template <class Function>
Function* real(Function* /*own*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

extern "C" std::FILE* fopen(const char* path, const char* mode) {
  constexpr std::string_view prefix = "/proc/self";
  const bool is_mocked = proc_self && std::string_view(path).starts_with(prefix);
  const std::string actual = is_mocked ? proc_self + std::string(path + prefix.size()) : path;
  return real(fopen, "fopen")(actual.c_str(), mode);
}

extern "C" int omp_get_num_procs() {
  return proc_self ? 16 : real(omp_get_num_procs, "omp_get_num_procs")();
}

extern "C" int omp_get_max_threads() {
  const bool is_mocked = proc_self && !std::getenv("OMP_NUM_THREADS");
  return is_mocked ? 16 : real(omp_get_max_threads, "omp_get_max_threads")();
}

int main(int /*argc*/, char** argv) {
  proc_self = argv[1];
  std::printf("%d\n", retape::get_num_threads());
}
