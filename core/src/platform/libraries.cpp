#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <climits>
#include <cstdint>
#include <cstring>

#include "platform/platform.h"

namespace retape::detail::platform {
namespace {

constexpr char in_this_library = 0;

template <class T>
bool read_at(int file, uint64_t offset, T& into) {
  return pread(file, &into, sizeof into, static_cast<off_t>(offset)) == sizeof into;
}

// Whether an ELF file ends inside one of its segments. For a file that is not ELF of this machine's
// kind it returns false, and leaves the loader to report the error.
bool lacks_segment(int file) {
  ElfW(Ehdr) header;
  ElfW(Phdr) segment;
  if (!read_at(file, 0, header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
      header.e_phentsize != sizeof segment) {
    return false;
  }
  for (uint64_t i = 0; i < header.e_phnum; ++i) {
    if (!read_at(file, header.e_phoff + i * sizeof segment, segment)) return true;
    if (segment.p_type != PT_LOAD || segment.p_filesz == 0) continue;
    char last = 0;
    if (!read_at(file, segment.p_offset + segment.p_filesz - 1, last)) return true;
  }
  return false;
}

}  // namespace

// The loader's own record is absolute, so it still holds after the program changes directory.
std::string library_folder() {
  Dl_info info{};
  void* library = nullptr;
  char origin[PATH_MAX] = "";
  if (dladdr1(&in_this_library, &info, &library, RTLD_DL_LINKMAP) != 0) {
    dlinfo(library, RTLD_DI_ORIGIN, origin);
  }
  return origin;
}

bool stay_loaded() {
  Dl_info info{};
  link_map* library = nullptr;
  dladdr1(&in_this_library, &info, reinterpret_cast<void**>(&library), RTLD_DL_LINKMAP);
  return !library || *library->l_name == '\0' ||
         dlopen(library->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) != nullptr;
}

bool is_truncated_library(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  const bool lacks = lacks_segment(file);
  close(file);
  return lacks;
}

}  // namespace retape::detail::platform
