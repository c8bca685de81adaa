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
  /// Every rank must ask for a card's at the same point, since the first time they connect.
  kernels::Transport& transport_for(Device device);

  /// Throws DistributedError after the timeout. `bytes` tells a long transfer from a late rank.
  void wait(kernels::Request& request, int64_t bytes, std::string_view call) const;
  /// Starts a collective on the host and waits for it.
  void run(const kernels::Collective& collective, std::string_view call);

  /// For work that the other ranks count on. If it throws, they no longer agree on which collective
  /// is next, so all later calls throw.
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
  /// Ranks send their buckets at different points of a pass, so nothing may come between them.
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
