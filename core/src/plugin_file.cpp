#include "plugin_file.h"

#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>

namespace retape::detail {
namespace {

template <class T>
bool read_at(int file, uint64_t offset, T& into) {
  return pread(file, &into, sizeof into, static_cast<off_t>(offset)) == sizeof into;
}

// What is no library of this machine's kind is left to the loader, which says what is wrong.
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

bool is_cut_short(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  const bool lacks = lacks_segment(file);
  close(file);
  return lacks;
}

}  // namespace retape::detail
