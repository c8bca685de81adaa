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
  if (may_wait) shelve_finished(false);
  if (const auto shelf = shelves_.find({owner, size});
      shelf != shelves_.end() && !shelf->second.empty()) {
    const char* block = shelf->second.back();
    shelf->second.pop_back();
    return const_cast<char*>(block);
  }
  void* block = from_cuda(size);
  if (!block && may_wait) {
    free_shelved();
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
  block.awaited.empty() ? shelve(address) : in_use_elsewhere_.push_back(address);
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  // CUDA has failed, or is being unloaded at exit. A block that is never reused harms nobody.
}

void BlockCache::note_use(const void* address, const cuda::Stream& stream) {
  const std::lock_guard lock(mutex_);
  const auto found = around(address);
  if (found == blocks_.end()) return;
  Block& block = found->second;
  const bool is_owner = stream.device() == device_ && stream.handle() == block.owner;
  if (!is_owner && std::ranges::count(block.other_users, stream) == 0) {
    block.other_users.push_back(stream);
  }
}

bool BlockCache::contains(const void* address) {
  const std::lock_guard lock(mutex_);
  return around(address) != blocks_.end();
}

BlockCache::Owner BlockCache::owner_of(const void* block) {
  const std::lock_guard lock(mutex_);
  return around(block)->second.owner;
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
  auto shelf = shelves_.lower_bound({from, 0});
  for (; shelf != shelves_.end() && shelf->first.first == from; shelf = shelves_.erase(shelf)) {
    for (const char* block : shelf->second) shelve(block);
  }
}

void BlockCache::empty() {
  const std::lock_guard lock(mutex_);
  free_shelved();
}

BlockCache::Blocks::iterator BlockCache::around(const void* memory) {
  const auto* address = static_cast<const char*>(memory);
  auto found = blocks_.upper_bound(address);
  if (found == blocks_.begin()) return blocks_.end();
  --found;
  return address < found->first + found->second.bytes ? found : blocks_.end();
}

void BlockCache::shelve(const char* address) {
  const Block& block = blocks_.at(address);
  shelves_[{block.owner, block.bytes}].push_back(address);
}

void BlockCache::shelve_finished(bool wait) {
  for (size_t i = in_use_elsewhere_.size(); i-- > 0;) {
    const char* address = in_use_elsewhere_[i];
    std::vector<cuda::Event>& awaited = blocks_.at(address).awaited;
    if (wait) std::ranges::for_each(awaited, &cuda::Event::synchronize);
    if (!std::ranges::all_of(awaited, &cuda::Event::query)) continue;
    awaited.clear();
    in_use_elsewhere_.erase(in_use_elsewhere_.begin() + static_cast<ptrdiff_t>(i));
    shelve(address);
  }
}

void BlockCache::free_shelved() {
  shelve_finished(true);
  for (auto& [key, shelf] : shelves_) {
    if (shelf.empty() || std::ranges::count(graphs_, key.first) > 0) continue;
    // cudaFree waits for the card, so work that still uses a block is safe.
    const OnDevice on(device_ == host ? cuda::current_device() : device_);
    for (; !shelf.empty(); shelf.pop_back()) {
      void* block = const_cast<char*>(shelf.back());
      check(device_ == host ? cudaFreeHost(block) : cudaFree(block), "emptying the cache");
      blocks_.erase(shelf.back());
    }
  }
  std::erase_if(shelves_, [](const auto& shelf) { return shelf.second.empty(); });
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
