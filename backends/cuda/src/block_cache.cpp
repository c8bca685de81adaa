#include "block_cache.h"

#include <algorithm>
#include <bit>

namespace retape::cuda_backend {
namespace {

// Steps of 512 bytes, then eight steps to each doubling.
size_t rounded_up(size_t bytes) {
  const size_t step = std::max<size_t>(std::bit_floor(bytes) / 8, 512);
  return bytes > SIZE_MAX / 2 ? bytes : std::max((bytes + step - 1) / step * step, step);
}

}  // namespace

// The caches are never destroyed, so that static destructors may still free tensors.
BlockCache& BlockCache::of(int device) {
  static const auto* const caches = [] {
    auto* all = new std::vector<BlockCache*>;
    for (int i = 0; i < card_count(); ++i) all->push_back(new BlockCache(i));
    return all;
  }();
  return *(*caches)[device];
}

BlockCache& BlockCache::pinned() {
  static auto* const cache = new BlockCache(host);
  return *cache;
}

void* BlockCache::take(size_t bytes, Owner owner) {
  const size_t size = rounded_up(bytes);
  const bool may_wait = !cuda::is_capturing();
  const std::lock_guard lock(mutex_);
  if (may_wait) reclaim_finished(false);
  if (const auto free_list = free_lists_.find({owner, size});
      free_list != free_lists_.end() && !free_list->second.empty()) {
    const char* block = free_list->second.back();
    free_list->second.pop_back();
    return const_cast<char*>(block);
  }
  void* block = from_cuda(size);
  if (!block && may_wait) {
    release_free_blocks();
    block = from_cuda(size);
  }
  RETAPE_CHECK(block || device_ != host, OutOfMemory, "cannot pin {} bytes", bytes);
  RETAPE_CHECK(block, OutOfMemory, "cannot allocate {} bytes on cuda:{}, where tensors hold {}",
               bytes, device_, cuda::memory_allocated(device_));
  blocks_.emplace(static_cast<char*>(block), Block{size, owner, {}, {}});
  return block;
}

void BlockCache::give(void* memory) noexcept try {
  const std::lock_guard lock(mutex_);
  const auto* address = static_cast<const char*>(memory);
  Block& block = blocks_.at(address);
  for (const cuda::Stream& stream : std::exchange(block.other_users, {})) {
    block.awaited.emplace_back().record(stream);
  }
  block.awaited.empty() ? push_free(address) : in_use_elsewhere_.push_back(address);
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  // CUDA has failed, or is being unloaded at exit. It is safe to leak the block.
}

void BlockCache::note_use(const void* address, const cuda::Stream& stream) {
  const std::lock_guard lock(mutex_);
  const auto found = find_containing(address);
  if (found == blocks_.end()) return;
  Block& block = found->second;
  const bool is_owner = stream.device() == device_ && stream.handle() == block.owner;
  if (!is_owner && std::ranges::count(block.other_users, stream) == 0) {
    block.other_users.push_back(stream);
  }
}

bool BlockCache::contains(const void* address) {
  const std::lock_guard lock(mutex_);
  return find_containing(address) != blocks_.end();
}

BlockCache::Owner BlockCache::owner_of(const void* block) {
  const std::lock_guard lock(mutex_);
  return find_containing(block)->second.owner;
}

void BlockCache::add_graph(Owner graph) {
  const std::lock_guard lock(mutex_);
  graphs_.push_back(graph);
}

void BlockCache::hand_over(Owner from, Owner to) {
  const std::lock_guard lock(mutex_);
  std::erase(graphs_, from);
  for (auto& [address, block] : blocks_) {
    if (block.owner == from) block.owner = to;
  }
  auto free_list = free_lists_.lower_bound({from, 0});
  for (; free_list != free_lists_.end() && free_list->first.first == from;
       free_list = free_lists_.erase(free_list)) {
    for (const char* block : free_list->second) push_free(block);
  }
}

void BlockCache::empty() {
  const std::lock_guard lock(mutex_);
  release_free_blocks();
}

BlockCache::Blocks::iterator BlockCache::find_containing(const void* memory) {
  const auto* address = static_cast<const char*>(memory);
  auto found = blocks_.upper_bound(address);
  if (found == blocks_.begin()) return blocks_.end();
  --found;
  return address < found->first + found->second.bytes ? found : blocks_.end();
}

void BlockCache::push_free(const char* address) {
  const Block& block = blocks_.at(address);
  free_lists_[{block.owner, block.bytes}].push_back(address);
}

void BlockCache::reclaim_finished(bool wait) {
  for (size_t i = in_use_elsewhere_.size(); i-- > 0;) {
    const char* address = in_use_elsewhere_[i];
    std::vector<cuda::Event>& awaited = blocks_.at(address).awaited;
    if (wait) std::ranges::for_each(awaited, &cuda::Event::synchronize);
    if (!std::ranges::all_of(awaited, &cuda::Event::query)) continue;
    awaited.clear();
    in_use_elsewhere_.erase(in_use_elsewhere_.begin() + static_cast<ptrdiff_t>(i));
    push_free(address);
  }
}

void BlockCache::release_free_blocks() {
  reclaim_finished(true);
  for (auto& [key, free_list] : free_lists_) {
    if (free_list.empty() || std::ranges::count(graphs_, key.first) > 0) continue;
    // cudaFree waits for the card, so work that still uses a block is safe.
    const OnDevice on(device_ == host ? cuda::current_device() : device_);
    for (; !free_list.empty(); free_list.pop_back()) {
      void* block = const_cast<char*>(free_list.back());
      check(device_ == host ? cudaFreeHost(block) : cudaFree(block), "emptying the cache");
      blocks_.erase(free_list.back());
    }
  }
  std::erase_if(free_lists_, [](const auto& free_list) { return free_list.second.empty(); });
}

void* BlockCache::from_cuda(size_t bytes) const {
  const OnDevice on(device_ == host ? cuda::current_device() : device_);
  void* block = nullptr;
  const cudaError_t status =
      device_ == host ? cudaHostAlloc(&block, bytes, cudaHostAllocPortable | cudaHostAllocMapped)
                      : cudaMalloc(&block, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  check(status, "allocating");
  return block;
}

}  // namespace retape::cuda_backend
