#include "launch.h"

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <tuple>

#include "retape/core/make.h"
#include "retape/kernels/direct.h"

namespace retape::cuda_backend {
namespace {

constexpr int64_t warp = gpu::warp_size;
constexpr int64_t max_grid_rows = 65535;

int64_t power_of_two_for(int64_t count, int64_t most) {
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(std::min(count, most)));
}

/// The result of `load` for a key, which is called the first time. Each caller has its own cache.
template <class Key, class Load>
cudaKernel_t cached(const Key& key, const Load& load) {
  static auto* const mutex = new std::shared_mutex;
  static auto* const loaded = new std::map<Key, cudaKernel_t>;
  {
    const std::shared_lock lock(*mutex);
    if (const auto found = loaded->find(key); found != loaded->end()) return found->second;
  }
  // Compiled without the lock, so that other threads can go on launching.
  cudaKernel_t fresh = load();
  const std::lock_guard lock(*mutex);
  return loaded->emplace(key, fresh).first->second;
}

cudaKernel_t find_or_load(const Kernel& kernel, size_t argument_bytes, int capability) {
  return cached(std::tuple(kernel.name, kernel.parameters, capability), [&] {
    std::string parameters;
    for (int i = 0; i < kernel.count; ++i) {
      parameters += fmt::format("{}{}", i > 0 ? ", " : "", kernel.parameters[i]);
    }
    return load_source(fmt::format("{}{}{}", kernel.name, *kernel.label ? "_" : "", kernel.label),
                       fmt::format("#include \"{}\"\nusing Chosen = retape::gpu::{}<{}>;\n",
                                   kernel.header, kernel.name, parameters),
                       argument_bytes, capability, kernel.contraction);
  });
}

}  // namespace

cudaKernel_t load_source(const std::string& name, const std::string& source, size_t argument_bytes,
                         int capability, Contraction contraction) {
  const std::string entry = "retape_" + name;
  const std::string whole =
      fmt::format("{}static_assert(sizeof(Chosen::Arguments) == {});\nRETAPE_ENTRY({}, Chosen)\n",
                  source, argument_bytes, entry);
  return cached(std::tuple(whole, capability, contraction), [&] {
    // Never freed, since CUDA may load the code into a card only when the kernel first runs there.
    const auto* code = new std::string(compile(whole, capability, contraction));
    cudaLibrary_t library = nullptr;
    check(cudaLibraryLoadData(&library, code->c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0),
          "loading a kernel");
    cudaKernel_t loaded = nullptr;
    check(cudaLibraryGetKernel(&loaded, library, entry.c_str()), "loading a kernel");
    return loaded;
  });
}

void launch(const OnDevice& on, const Kernel& kernel, const Geometry& geometry,
            const void* arguments, size_t bytes) {
  void* list[] = {const_cast<void*>(arguments)};
  check(cudaLaunchKernel(find_or_load(kernel, bytes, card(on.device()).capability), geometry.grid,
                         geometry.block, list, 0, on.stream()),
        kernel.name);
}

unsigned grid_size(const OnDevice& on, int64_t wanted) {
  return static_cast<unsigned>(
      std::clamp<int64_t>(wanted, 1, 64 * card(on.device()).multiprocessors));
}

Geometry threads_for(const OnDevice& on, int64_t count) {
  const int64_t threads = std::max(power_of_two_for(count, gpu::max_threads), warp);
  return {grid_size(on, ceil_div(count, threads)), static_cast<unsigned>(threads)};
}

// The thread index that runs along memory is given a warp's width first, so that loads are
// coalesced. A block is at least one warp, all of whose lanes take part in each shuffle.
TeamLayout::TeamLayout(int64_t items, int64_t length, bool interleaved) : interleaved(interleaved) {
  const int64_t wanted = ceil_div(length, gpu::held_packets);
  if (interleaved) {
    const bool items_fill_card = items >= 1024 * gpu::max_threads;
    size = items_fill_card
               ? 1
               : power_of_two_for(wanted, gpu::max_threads / power_of_two_for(items, warp));
  } else {
    size = std::max(power_of_two_for(wanted, gpu::max_threads), power_of_two_for(length, warp));
  }
  in_block = std::max(power_of_two_for(items, gpu::max_threads / size), warp / size);
  blocks = ceil_div(items, in_block);
  share = ceil_div(length, size);
}

Geometry TeamLayout::geometry(const OnDevice& on, int64_t pieces) const {
  const auto members = static_cast<unsigned>(size);
  const auto teams = static_cast<unsigned>(in_block);
  return {dim3(grid_size(on, blocks), static_cast<unsigned>(pieces)),
          interleaved ? dim3(teams, members) : dim3(members, teams)};
}

// The pieces also keep each thread's share short, which bounds the rounding error of its running
// total.
int64_t TeamLayout::pieces() const {
  const int64_t to_fill_card = std::min(1024 / blocks, share / 16);
  return std::clamp<int64_t>(std::max(to_fill_card, ceil_div(share, 1024)), 1, max_grid_rows);
}

Tensor zeroed_words(const OnDevice& on, int64_t count) {
  const Device device(DeviceType::cuda, on.device());
  return kernels::direct::fill(detail::make_empty(count, int64, device), 0);
}

}  // namespace retape::cuda_backend
