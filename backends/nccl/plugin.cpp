// Collectives on one card of each rank. They run on a stream of their own, so that they overlap
// with the backward pass.

#include <nccl.h>

#include <memory>

#include "retape/core/cuda.h"
#include "retape/core/transport.h"

namespace retape::nccl_backend {
namespace {

using distributed::ReduceOp;
using kernels::Collective;

void check(ncclResult_t status, const char* what) {
  RETAPE_CHECK(status == ncclSuccess, DistributedError,
               "{} failed: {}; with NCCL_DEBUG=WARN, NCCL says more", what,
               ncclGetErrorString(status));
}

ncclDataType_t type_of(DType dtype) {
  switch (dtype) {
    case int32: return ncclInt32;
    case int64: return ncclInt64;
    case float16: return ncclFloat16;
    case bfloat16: return ncclBfloat16;
    case float32: return ncclFloat32;
    case float64: return ncclFloat64;
    default: detail::fail<DTypeError>("NCCL cannot reduce {}", dtype);
  }
}

ncclRedOp_t operation_of(ReduceOp op) {
  switch (op) {
    case ReduceOp::product: return ncclProd;
    case ReduceOp::min: return ncclMin;
    case ReduceOp::max: return ncclMax;
    default: return ncclSum;
  }
}

struct Queued final : kernels::Request {
  explicit Queued(ncclComm_t owner) : communicator(owner) {}

  bool is_done() override {
    if (end.query()) return true;
    ncclResult_t status = ncclSuccess;
    check(ncclCommGetAsyncError(communicator, &status), "ncclCommGetAsyncError");
    check(status, "a collective on the card");
    return false;
  }

  ncclComm_t communicator;
  cuda::Event end;
};

class Nccl final : public kernels::Transport {
 public:
  explicit Nccl(const kernels::CardSetup& setup) : place_(setup.place), stream_(setup.device) {
    const cuda::DeviceGuard card(setup.device);
    ncclUniqueId id = {};
    if (place_.rank == 0) check(ncclGetUniqueId(&id), "ncclGetUniqueId");
    setup.copy_from_first_rank(&id, sizeof id);
    check(ncclCommInitRank(&communicator_, place_.size, id, place_.rank),
          "ncclCommInitRank, for which each rank needs a card of its own,");
  }

  kernels::Place place() const override { return place_; }

  kernels::Request* start(const Collective& collective) override {
    auto queued = std::make_unique<Queued>(communicator_);
    const cuda::DeviceGuard card(stream_.device());
    stream_.wait_stream(cuda::current_stream(stream_.device()));
    enqueue(collective);
    queued->end.record(stream_);
    return queued.release();
  }

 private:
  void enqueue(const Collective& collective) {
    const auto& [kind, from, to, count, dtype, op, root] = collective;
    cudaStream_t stream = stream_.handle();
    if (kind == Collective::Kind::all_reduce) {
      check(ncclAllReduce(from, to, count, type_of(dtype), operation_of(op), communicator_, stream),
            "ncclAllReduce");
    } else if (kind == Collective::Kind::broadcast) {
      check(ncclBroadcast(to, to, count, ncclUint8, root, communicator_, stream), "ncclBroadcast");
    } else {
      check(ncclAllGather(from, to, count, ncclUint8, communicator_, stream), "ncclAllGather");
    }
  }

  kernels::Place place_;
  cuda::Stream stream_;
  ncclComm_t communicator_ = nullptr;
};

}  // namespace
}  // namespace retape::nccl_backend

retape::kernels::Transport* retape_transport(int version, const void* setup) {
  if (version != retape::kernels::transport_version) return nullptr;
  return new retape::nccl_backend::Nccl(*static_cast<const retape::kernels::CardSetup*>(setup));
}
