#include "zip/libzip.h"

#include <dlfcn.h>

#include "retape/core/error.h"

namespace retape::detail {
namespace {

template <class Function>
void find(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  RETAPE_CHECK(function, IoError, "{} lacks {}; retape needs libzip 1.7", LIBZIP_SONAME, name);
}

LibZip open_library() {
  void* library = dlopen(LIBZIP_SONAME, RTLD_NOW);
  if (!library) library = dlopen(LIBZIP_FOLDER "/" LIBZIP_SONAME, RTLD_NOW);
  RETAPE_CHECK(library, IoError, ".npz and .pt files need libzip: {}", dlerror());
  LibZip functions = {};
#define RETAPE_FIND(name) find(library, "zip_" #name, functions.name);
  RETAPE_LIBZIP_FUNCTIONS(RETAPE_FIND)
#undef RETAPE_FIND
  return functions;
}

}  // namespace

const LibZip& libzip() {
  static const LibZip functions = open_library();
  return functions;
}

}  // namespace retape::detail
