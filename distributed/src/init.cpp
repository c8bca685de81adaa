// Joining the other ranks, and leaving them.

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "retape/core/threads.h"
#include "retape/distributed/detail/agreement.h"
#include "world.h"

namespace retape {
namespace {

using detail::World;

constexpr double default_timeout = 1800;

constinit std::atomic<World*> joined = nullptr;

/// How many processes the launcher has started, by its own account: 0 if it does not say.
long launched_count() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (const char* text = std::getenv(name)) return std::strtol(text, nullptr, 10);
  }
  return std::getenv("PMIX_RANK") ? 0 : 1;
}

// Leaving is agreed on like any other collective call. A rank that is still expecting this one in
// another call then gets an error instead of hanging.
bool leave() noexcept {
  World* world = World::current();
  if (!world) return true;
  try {
    world->options.timeout = HUGE_VAL;
    detail::agree_on("the program's end");
    world->close("MPI has been finalised");
    return true;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "retape: rank %d ends the job: %s\n", world->place().rank, error.what());
    return false;
  }
}

kernels::Transport& open_mpi(const distributed::InitOptions& options) {
  const kernels::HostSetup setup = {options.communicator, leave};
  try {
    return detail::open_transport("mpi", &setup);
  } catch (const DeviceError& error) {
    detail::fail<DeviceError>(
        "distributed::init: {}. Several ranks need a shared retape that was built with Open MPI",
        error.what());
  }
}

// Divides the host's cores among its ranks. With three or more ranks, mpirun lets each use all the
// cores of a socket, and each would otherwise start a thread for every one of them.
void share_cores(int ranks_on_host) {
  const char* asked = std::getenv("OMP_NUM_THREADS");
  if (asked && *asked != '\0') return;
  const auto share = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN) / ranks_on_host);
  set_num_threads(std::clamp(share, 1, get_num_threads()));
}

World& join(const distributed::InitOptions& options, long expected) {
  kernels::Transport& mpi = open_mpi(options);
  const kernels::Place place = mpi.place();
  RETAPE_CHECK(options.communicator || expected == 0 || place.size == expected, DistributedError,
               "distributed::init: the launcher has started {} processes, but MPI counts {}; use "
               "the mpirun of the MPI that retape was built with",
               expected, place.size);
  if (place.local_size > 1) share_cores(place.local_size);
  return *new World(
      mpi, {.timeout = default_timeout, .communicator = options.communicator, .nccl = true});
}

kernels::Place own_place() {
  const World* world = World::current();
  return world ? world->place() : kernels::Place();
}

}  // namespace

World* World::current() {
  World* world = joined.load(std::memory_order_acquire);
  return world && world->place().size > 1 ? world : nullptr;
}

void distributed::init(const InitOptions& options) {
  RETAPE_CHECK(options.timeout.value_or(1) > 0, ValueError,
               "distributed::init: the timeout must be above 0 seconds, got {}", *options.timeout);
  if (!joined) {
    const long expected = launched_count();
    if (expected == 1 && !options.communicator) return;
    joined = &join(options, expected);
  }
  InitOptions& own = joined.load()->options;
  RETAPE_CHECK(!options.communicator || options.communicator == own.communicator, ValueError,
               "distributed::init: the ranks have joined already, on another communicator");
  if (options.timeout) own.timeout = options.timeout;
  if (options.nccl) own.nccl = options.nccl;
}

int distributed::rank() { return own_place().rank; }
int distributed::world_size() { return own_place().size; }
int distributed::local_rank() { return own_place().local_rank; }

}  // namespace retape
