#include "watch.h"

#include <dlfcn.h>
#include <oneapi/dnnl/dnnl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <span>

#include "retape/core/memory.h"

namespace retape {
namespace {

constexpr std::byte filler{0xff};

constinit std::atomic<unsigned> passes = 0;

size_t rounded_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

/// A block lies at the end of its pages, which have a forbidden one on either side.
struct Placement {
  explicit Placement(size_t bytes)
      : used(rounded_up(bytes, detail::block_alignment)), open(rounded_up(used, page)) {}

  size_t page = getpagesize();
  size_t used;
  size_t open;
};

}  // namespace

void* detail::allocate(size_t bytes) {
  const auto [page, used, open] = Placement(bytes);
  void* mapped = mmap(nullptr, open + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::byte* first = static_cast<std::byte*>(mapped) + page;
  if (mapped == MAP_FAILED || mprotect(first, open, PROT_READ | PROT_WRITE) != 0) std::abort();
  std::fill_n(first, open, filler);
  return first + open - used;
}

void detail::deallocate(void* block, size_t bytes) noexcept {
  const auto [page, used, open] = Placement(bytes);
  std::byte* first = static_cast<std::byte*>(block) + used - open;
  if (!std::all_of(first, first + open - used, [](std::byte b) { return b == filler; })) {
    std::abort();
  }
  munmap(first - page, open + 2 * page);
}

unsigned testing::take_onednn_passes() { return passes.exchange(0); }

}  // namespace retape

dnnl_status_t dnnl_primitive_execute(const_dnnl_primitive_t primitive, dnnl_stream_t stream,
                                     int nargs, const dnnl_exec_arg_t* args) {
  using namespace retape::testing;
  const auto has = [&](int argument) {
    return std::ranges::count(std::span(args, nargs), argument, &dnnl_exec_arg_t::arg) > 0;
  };
  // A reference's matrix product is in float64, which oneDNN does not have.
  if (has(DNNL_ARG_WEIGHTS)) retape::passes |= has(DNNL_ARG_DIFF_SRC) ? input_pass : forward_pass;
  if (has(DNNL_ARG_DIFF_WEIGHTS)) retape::passes |= weight_pass;
  static auto* const execute =
      reinterpret_cast<decltype(dnnl_primitive_execute)*>(dlsym(RTLD_NEXT, __func__));
  return execute(primitive, stream, nargs, args);
}
