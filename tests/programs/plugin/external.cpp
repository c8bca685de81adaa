// The least that a plugin must bring. Its two "devices" are host memory, and it has no kernels.

#include <retape/core/backend.h>

#include <cstring>
#include <new>

namespace {

class HostMemory final : public retape::kernels::Backend {
 public:
  void install_kernels() override {}
  int device_count() override { return 2; }
  void* allocate(size_t bytes, int /*device*/) override { return ::operator new(bytes); }
  void deallocate(void* block, size_t /*bytes*/, int /*device*/) noexcept override {
    ::operator delete(block);
  }
  void copy(void* to, retape::Device /*to_device*/, const void* from,
            retape::Device /*from_device*/, size_t bytes) override {
    std::memcpy(to, from, bytes);
  }
  void synchronize(int /*device*/) override {}
};

}  // namespace

retape::kernels::Backend* retape_backend(int version) {
  static HostMemory backend;
  return version == retape::kernels::plugin_version - VERSIONS_BEHIND ? &backend : nullptr;
}
