#include "collectives.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <vector>

namespace retape::mpi_backend {
namespace {

using distributed::ReduceOp;
using kernels::Collective;

// MPI counts in ints, and takes scratch memory as large as a message.
constexpr int64_t piece_bytes = int64_t{64} << 20;

struct Pieces final : kernels::Request {
  MPI_Request* add() { return &requests.emplace_back(MPI_REQUEST_NULL); }

  bool is_done() override {
    int done = 0;
    check(
        MPI_Testall(static_cast<int>(requests.size()), requests.data(), &done, MPI_STATUSES_IGNORE),
        "MPI_Testall");
    return done != 0;
  }

  std::vector<MPI_Request> requests;
};

MPI_Datatype type_of(DType dtype) {
  switch (dtype) {
    case int32: return MPI_INT32_T;
    case int64: return MPI_INT64_T;
    case float32: return MPI_FLOAT;
    case float64: return MPI_DOUBLE;
    default: detail::fail<DTypeError>("MPI cannot reduce {}", dtype);
  }
}

MPI_Op operation_of(ReduceOp op) {
  switch (op) {
    case ReduceOp::product: return MPI_PROD;
    case ReduceOp::min: return MPI_MIN;
    case ReduceOp::max: return MPI_MAX;
    default: return MPI_SUM;
  }
}

template <class Body>
void for_each_piece(const Collective& collective, const Body& body) {
  const int64_t width = element_size(collective.dtype);
  const int64_t bytes = collective.count * width;
  for (int64_t offset = 0; offset < bytes; offset += piece_bytes) {
    body(offset, static_cast<int>(std::min(piece_bytes, bytes - offset) / width));
  }
}

}  // namespace

void check(int status, const char* function) {
  if (status == MPI_SUCCESS) return;
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  MPI_Error_string(status, text, &length);
  detail::fail<DistributedError>("{} failed: {}", function, text);
}

kernels::Request* start(const Collective& collective, MPI_Comm communicator, int size) {
  auto pieces = std::make_unique<Pieces>();
  const auto* from = static_cast<const std::byte*>(collective.from);
  auto* to = static_cast<std::byte*>(collective.to);
  const auto broadcast = [&](std::byte* bytes, int root) {
    for_each_piece(collective, [&](int64_t offset, int count) {
      check(MPI_Ibcast(bytes + offset, count, MPI_BYTE, root, communicator, pieces->add()),
            "MPI_Ibcast");
    });
  };

  if (collective.kind == Collective::Kind::all_reduce) {
    // Not in place: Open MPI would then send whole messages up and down a tree.
    for_each_piece(collective, [&](int64_t offset, int count) {
      check(MPI_Iallreduce(from + offset, to + offset, count, type_of(collective.dtype),
                           operation_of(collective.op), communicator, pieces->add()),
            "MPI_Iallreduce");
    });
  } else if (collective.kind == Collective::Kind::broadcast) {
    broadcast(to, collective.root);
  } else if (collective.count <= piece_bytes / size) {
    const auto count = static_cast<int>(collective.count);
    check(MPI_Iallgather(from, count, MPI_BYTE, to, count, MPI_BYTE, communicator, pieces->add()),
          "MPI_Iallgather");
  } else {
    // Too large for one call. A gather cannot be cut into pieces, because it puts the ranks' parts
    // side by side, so each rank broadcasts its part instead.
    int rank = 0;
    check(MPI_Comm_rank(communicator, &rank), "MPI_Comm_rank");
    std::copy_n(from, collective.count, to + rank * collective.count);
    for (int root = 0; root < size; ++root) broadcast(to + root * collective.count, root);
  }
  return pieces.release();
}

}  // namespace retape::mpi_backend
