#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>

#include "retape/core/device.h"
#include "retape/distributed.h"

namespace retape::detail {

/// This process's link to the other ranks. It is never destroyed.
class World {
 public:
  /// Null in a world of one.
  static World* current();

  World(kernels::Transport& mpi, const distributed::InitOptions& options);

  const kernels::Place& place() const { return place_; }

  /// Whether tensors on this device travel as they are, rather than through the host.
  bool has_transport_for(Device device) const;
  /// The first request for a card connects the ranks through NCCL, so every rank must make it at
  /// the same point.
  kernels::Transport& transport_for(Device device);

  /// Throws DistributedError after the timeout. `bytes` decides how long to poll before sleeping.
  void wait(kernels::Request& request, int64_t bytes, std::string_view call) const;
  /// Starts a collective on the host and waits for it.
  void run(const kernels::Collective& collective, std::string_view call);

  /// Runs work that the other ranks take part in. If it throws, the ranks no longer agree on which
  /// collective is next, so the world is closed and all later calls throw.
  template <class Work>
  decltype(auto) close_on_failure(const Work& work) {
    check_usable();
    try {
      return work();
    } catch (const std::exception& error) {
      close(error.what());
      throw;
    }
  }

  void close(const char* reason);
  void check_usable() const;

  /// The timeout and `nccl` are always set.
  distributed::InitOptions options;
  /// Set during DataParallel::backward. Ranks send their buckets at different points of the pass,
  /// so no other collective may run meanwhile.
  bool is_averaging = false;

 private:
  kernels::Transport& mpi_;
  kernels::Place place_;
  kernels::Transport* nccl_ = nullptr;
  Device card_;
  uint32_t generation_;
  bool is_closed_ = false;
  std::string reason_;
};

kernels::Transport& open_transport(std::string_view name, const void* setup);

}  // namespace retape::detail
