// The part of NCCL that the plugin's test reaches, through the host's memory and MPI. It reads and
// writes the card only in the order of the stream that it is given, as NCCL does.

#include <mpi.h>
#include <nccl.h>

#include <cstring>
#include <vector>

struct ncclComm {
  MPI_Comm world = MPI_COMM_NULL;
  int size = 0;
  int card = 0;
};

namespace {

constexpr char secret[] = "from rank 0";

using Bytes = std::vector<char>;

template <class Exchange>
ncclResult_t through_host(const void* from, size_t from_bytes, void* to, size_t to_bytes,
                          ncclComm_t communicator, cudaStream_t stream, const Exchange& exchange) {
  int card = -1;
  cudaGetDevice(&card);
  if (card != communicator->card) return ncclInvalidUsage;
  Bytes sent(from_bytes);
  Bytes received(to_bytes);
  if (cudaMemcpyAsync(sent.data(), from, from_bytes, cudaMemcpyDeviceToHost, stream) != 0 ||
      cudaStreamSynchronize(stream) != 0) {
    return ncclUnhandledCudaError;
  }
  exchange(sent, received);
  const cudaError_t status =
      cudaMemcpyAsync(to, received.data(), to_bytes, cudaMemcpyHostToDevice, stream);
  return status == cudaSuccess ? ncclSuccess : ncclUnhandledCudaError;
}

}  // namespace

const char* ncclGetErrorString(ncclResult_t /*result*/) { return "the stand-in refuses it"; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  std::memcpy(id->internal, secret, sizeof secret);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* made, int size, ncclUniqueId id, int rank) {
  static ncclComm communicator;
  int own_rank = -1;
  MPI_Comm_dup(MPI_COMM_WORLD, &communicator.world);
  MPI_Comm_size(communicator.world, &communicator.size);
  MPI_Comm_rank(communicator.world, &own_rank);
  cudaGetDevice(&communicator.card);
  *made = &communicator;
  const bool is_right = std::strcmp(id.internal, secret) == 0 && size == communicator.size &&
                        rank == own_rank && communicator.card == rank;
  return is_right ? ncclSuccess : ncclInvalidArgument;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t /*communicator*/, ncclResult_t* error) {
  *error = ncclSuccess;
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t communicator, cudaStream_t stream) {
  if (type != ncclFloat32 || op != ncclSum) return ncclInvalidArgument;
  const size_t bytes = count * sizeof(float);
  return through_host(from, bytes, to, bytes, communicator, stream, [&](Bytes& own, Bytes& sum) {
    MPI_Allreduce(own.data(), sum.data(), static_cast<int>(count), MPI_FLOAT, MPI_SUM,
                  communicator->world);
  });
}

ncclResult_t ncclBroadcast(const void* from, void* to, size_t count, ncclDataType_t type, int root,
                           ncclComm_t communicator, cudaStream_t stream) {
  if (type != ncclUint8) return ncclInvalidArgument;
  return through_host(from, count, to, count, communicator, stream, [&](Bytes& own, Bytes& roots) {
    roots = own;
    MPI_Bcast(roots.data(), static_cast<int>(count), MPI_BYTE, root, communicator->world);
  });
}

ncclResult_t ncclAllGather(const void* from, void* to, size_t count, ncclDataType_t type,
                           ncclComm_t communicator, cudaStream_t stream) {
  if (type != ncclUint8) return ncclInvalidArgument;
  const auto gather = [&](Bytes& own, Bytes& all) {
    const auto size = static_cast<int>(count);
    MPI_Allgather(own.data(), size, MPI_BYTE, all.data(), size, MPI_BYTE, communicator->world);
  };
  return through_host(from, count, to, count * communicator->size, communicator, stream, gather);
}
