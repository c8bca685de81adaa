// A host that knows nothing of retape, and opens the library that its argument names.

#include <dlfcn.h>

#include <filesystem>
#include <latch>
#include <thread>

#include "process.h"

namespace {

using namespace retape::testing;

auto open_files() {
  return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd"));
}

void* open_library(const char* path) {
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  expect(library != nullptr, dlerror());
  return library;
}

bool learns(void* library) {
  return reinterpret_cast<bool (*)()>(dlsym(library, "library_learns"))();
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const auto files = open_files();
  void* library = open_library(argv[1]);
  if (!std::getenv("TRAIN_WHILE_LOADING")) {
    expect(thread_count() == 1, "loading starts no thread");
    expect(open_files() == files, "loading opens no file");
    for (const char* later :
         {"libretape_cpu", "libretape_cuda", "openblas", "libzip", "libpng", "libjpeg"}) {
      expect(!is_mapped(later), "loading brings in nothing that can wait");
    }
    dlclose(library);
    expect(failure_in_child([] { return true; }).empty(), "a fork works after dlclose");
    library = open_library(argv[1]);
  }

  std::latch has_learned(1);
  std::latch is_closed(1);
  std::thread outlives_library([&] {
    expect(learns(library), "a loaded library trains");
    has_learned.count_down();
    is_closed.wait();
  });
  has_learned.wait();
  expect(is_mapped("openblas"), "the first use loads what it needs");
  dlclose(library);
  is_closed.count_down();
  outlives_library.join();

  expect(learns(open_library(argv[1])), "it trains when it is loaded again");
}
