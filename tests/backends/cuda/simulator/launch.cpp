#include <dlfcn.h>
#include <link.h>

#include <cstring>
#include <list>
#include <set>
#include <vector>

#include "grid.h"
#include "machine.h"
#include "streams.h"

namespace simulator {
namespace {

/// A "cubin" is a shared object for the host.
struct Module {
  void* handle = nullptr;
  Allocation image;
  std::span<char> shared;
  std::list<Kernel> kernels;
};

std::set<const void*>& known_kernels() {
  static auto* const all = new std::set<const void*>;
  return *all;
}

template <class T>
T read_at(const char* code, size_t offset) {
  T value;
  std::memcpy(&value, code + offset, sizeof(value));
  return value;
}

Module load(const char* code) {
  require(std::strncmp(code, ELFMAG, SELFMAG) == 0, cudaErrorInvalidKernelImage);
  const auto header = read_at<ElfW(Ehdr)>(code, 0);
  require(header.e_type == ET_DYN, cudaErrorInvalidKernelImage);

  // The section table is last in the file. Only a file can be opened, and its name must be new.
  const size_t bytes = header.e_shoff + size_t{header.e_shnum} * header.e_shentsize;
  const ScratchFolder folder;
  Module module;
  module.handle = dlopen(folder.write("module.so", {code, bytes}).c_str(), RTLD_NOW);
  link_map* map = nullptr;
  if (!module.handle || dlinfo(module.handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) {
    die("%s", dlerror());
  }

  for (size_t i = 0; i < header.e_phnum; ++i) {
    const auto segment = read_at<ElfW(Phdr)>(code, header.e_phoff + i * header.e_phentsize);
    if (segment.p_type != PT_LOAD) continue;
    module.image = {map->l_addr, segment.p_vaddr + segment.p_memsz};
    // The only variables without an initial value are the shared ones.
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    char* const start = reinterpret_cast<char*>(map->l_addr + segment.p_vaddr);
    module.shared = {start + segment.p_filesz, start + segment.p_memsz};
  }
  return module;
}

bool fits(dim3 size, dim3 limit) {
  return size.x >= 1 && size.y >= 1 && size.z >= 1 && size.x <= limit.x && size.y <= limit.y &&
         size.z <= limit.z;
}

}  // namespace
}  // namespace simulator

using namespace simulator;

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code, cudaJitOption* /*unused*/,
                                void** /*unused*/, unsigned /*unused*/,
                                cudaLibraryOption* /*unused*/, void** /*unused*/,
                                unsigned /*unused*/) {
  return runtime_call([&] {
    static auto* const modules = new std::list<Module>;
    modules->push_back(load(static_cast<const char*>(code)));
    *library = reinterpret_cast<cudaLibrary_t>(&modules->back());
  });
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name) {
  return runtime_call([&] {
    require(library != nullptr, cudaErrorInvalidResourceHandle);
    Module& module = *reinterpret_cast<Module*>(library);
    const auto* entry = static_cast<const Entry*>(dlsym(module.handle, name));
    require(entry != nullptr, cudaErrorSymbolNotFound);
    module.kernels.push_back({entry, module.image, module.shared});
    *kernel = reinterpret_cast<cudaKernel_t>(&module.kernels.back());
    known_kernels().insert(*kernel);
  });
}

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                             size_t dynamic_shared_bytes, cudaStream_t stream) {
  return runtime_call([&] {
    require(known_kernels().contains(function), cudaErrorInvalidDeviceFunction);
    const auto* kernel = static_cast<const Kernel*>(function);
    const Entry& entry = *kernel->entry;
    if (dynamic_shared_bytes != 0) die("dynamic shared memory is not simulated");
    if (entry.argument_bytes > max_argument_bytes) {
      die("%s has %lu bytes of arguments", entry.description(), entry.argument_bytes);
    }
    require(fits(grid, {0x7fffffff, 65535, 65535}) && fits(block, {1024, 1024, 64}) &&
                block.x * block.y * block.z <= std::min(max_block_threads, entry.max_threads),
            cudaErrorInvalidConfiguration);

    const auto* bytes = static_cast<const char*>(arguments[0]);
    enqueue(stream, [=, card = current_card(),
                     frozen = std::vector<char>(bytes, bytes + entry.argument_bytes)] {
      run_grid(*kernel, card, {grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, frozen);
    });
  });
}
