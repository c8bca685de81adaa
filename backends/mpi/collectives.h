#pragma once

#include <mpi.h>

#include "retape/core/transport.h"

namespace retape::mpi_backend {

/// Throws DistributedError with MPI's own words, unless `status` is success.
void check(int status, const char* function);

kernels::Request* start(const kernels::Collective& collective, MPI_Comm communicator, int size);

}  // namespace retape::mpi_backend
