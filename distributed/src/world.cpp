#include "world.h"

#include <chrono>
#include <thread>
#include <utility>

#include "retape/core/fork.h"
#include "retape/core/plugin.h"

namespace retape::detail {
namespace {

using Clock = std::chrono::steady_clock;

// A waiting rank may occupy the core that a late rank needs, so it soon starts to yield. It sleeps
// only once the wait is longer than the size of the data explains, because MPI makes progress only
// while it is being polled.
constexpr double seconds_before_yielding = 1e-4;
constexpr double least_spin_seconds = 5e-3;
constexpr double slowest_bytes_a_second = 1e8;
constexpr std::chrono::microseconds sleep_interval(100);

void copy_from_first_rank(void* bytes, int64_t count) {
  World::current()->run({kernels::Collective::Kind::broadcast, nullptr, bytes, count},
                        "NCCL's start");
}

}  // namespace

kernels::Transport& open_transport(std::string_view name, const void* setup) {
  const auto enter = [setup](void* function) -> void* {
    return reinterpret_cast<decltype(&retape_transport)>(function)(kernels::transport_version,
                                                                   setup);
  };
  return *static_cast<kernels::Transport*>(
      open_plugin(name, "retape_transport", kernels::transport_version, enter));
}

World::World(kernels::Transport& mpi, const distributed::InitOptions& given)
    : options(given), mpi_(mpi), place_(mpi.place()), generation_(fork_generation()) {}

bool World::has_transport_for(Device device) const {
  return device.is_cpu() || (device.type() == DeviceType::cuda && *options.nccl);
}

kernels::Transport& World::transport_for(Device device) {
  if (device.is_cpu()) return mpi_;
  if (!nccl_) {
    const kernels::CardSetup setup = {place_, device.index(), copy_from_first_rank};
    try {
      nccl_ = &open_transport("nccl", &setup);
    } catch (const DeviceError& error) {
      fail<DeviceError>(
          "{}. With distributed::init({{.nccl = false}}), CUDA tensors go through MPI",
          error.what());
    }
    card_ = device;
  }
  RETAPE_CHECK(device == card_, DeviceError,
               "a rank exchanges tensors on one card, and rank {} began on {}, but this is on {}",
               place_.rank, card_, device);
  return *nccl_;
}

void World::wait(kernels::Request& request, int64_t bytes, std::string_view call) const {
  const double spin = least_spin_seconds + static_cast<double>(bytes) / slowest_bytes_a_second;
  const Clock::time_point start = Clock::now();
  while (!request.is_done()) {
    const double waited = std::chrono::duration<double>(Clock::now() - start).count();
    RETAPE_CHECK(waited < *options.timeout, DistributedError,
                 "{}: rank {} has waited {} s for the others; if they are only slow, give "
                 "distributed::init a longer timeout",
                 call, place_.rank, *options.timeout);
    if (waited > spin) {
      std::this_thread::sleep_for(sleep_interval);
    } else if (waited > seconds_before_yielding) {
      std::this_thread::yield();
    }
  }
}

void World::run(const kernels::Collective& collective, std::string_view call) {
  // A request that is not done cannot be destroyed.
  kernels::Request* request = mpi_.start(collective);
  wait(*request, collective.count, call);
  delete request;
}

void World::close(const char* reason) {
  if (!std::exchange(is_closed_, true)) reason_ = reason;
}

void World::check_usable() const {
  RETAPE_CHECK(generation_ == fork_generation(), DistributedError,
               "a forked child of rank {} is no rank, and cannot reach the others", place_.rank);
  RETAPE_CHECK(!is_closed_, DistributedError, "rank {} can no longer reach the others: {}",
               place_.rank, reason_);
}

}  // namespace retape::detail
