#pragma once

#include <optional>

#include "retape/core/api.h"
#include "retape/core/tensor.h"
#include "retape/core/transport.h"

// The processes that mpirun has started, and what they do together. Every rank makes the same calls
// in the same order, from one thread at a time; if they differ, each throws DistributedError.
// Before init, and without mpirun, the process is a world of one.

namespace retape::distributed {

struct InitOptions {
  /// The seconds that a call waits for the other ranks before it throws; 1800 at first.
  std::optional<double> timeout = {};
  /// From MPI_Comm_c2f, to take the place of MPI_COMM_WORLD.
  std::optional<int> communicator = {};
  /// With false, CUDA tensors travel through the host's memory and MPI; true at first.
  std::optional<bool> nccl = {};
};

/// Joins the other ranks, and leaves them when the process ends or finalises MPI. It loads the MPI
/// plugin only under a launcher, and initialises MPI only if the program has not. A later call
/// changes the options that it is given, but for the communicator.
RETAPE_API void init(const InitOptions& options = {});

RETAPE_API int rank();
RETAPE_API int world_size();
/// The rank among those on this host, by which to choose a card.
RETAPE_API int local_rank();

/// Returns when every rank has called it.
RETAPE_API void barrier();

// These take any dtype, strides and device, and record nothing on the tape.

/// Combines the ranks' tensors element by element, in place.
RETAPE_API void all_reduce(const Tensor& tensor, ReduceOp op = ReduceOp::sum);
/// Overwrites the tensor with that of rank `src`.
RETAPE_API void broadcast(const Tensor& tensor, int src = 0);
/// The ranks' tensors, stacked along a new first dim.
[[nodiscard]] RETAPE_API Tensor all_gather(const Tensor& tensor);

}  // namespace retape::distributed
