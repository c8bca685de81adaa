// A program that owns MPI. With "halves", each half of its ranks is a world to retape. With
// "early", its last rank finalises MPI while the others expect it.

#include <mpi.h>

#include <string_view>

#include "retape/distributed.h"
#include "retape/ops/creation.h"

namespace rt = retape;
namespace distributed = retape::distributed;

namespace {

template <class Call>
void check_throws(const Call& call, std::string_view words) {
  std::string message = "nothing";
  try {
    call();
  } catch (const rt::Error& error) {
    message = error.what();
  }
  RETAPE_CHECK(message.find(words) != std::string::npos, Error, "expected {}, got {}", words,
               message);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view way = argc > 1 ? argv[1] : "";
  check_throws([] { distributed::init({.communicator = 0}); }, "MPI is not initialised");
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  MPI_Comm own = MPI_COMM_WORLD;
  if (way == "halves") {
    check_throws([] { distributed::init({.communicator = 12345}); }, "names no communicator");
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &own);
    distributed::init({.communicator = MPI_Comm_c2f(own)});
  } else {
    distributed::init();
  }
  if (way == "early" && rank == size - 1) return MPI_Finalize();

  // The program's own collective is under way meanwhile, on the same communicator.
  int expected = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(&rank, &expected, 1, MPI_INT, MPI_SUM, own, &request);
  const rt::Tensor sum = rt::full({}, rank);
  distributed::all_reduce(sum);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  RETAPE_CHECK(sum.item<int>() == expected, Error, "the sum is {}, not {}", sum, expected);
  if (rank == 0) fmt::print("{} ranks sum to {}\n", distributed::world_size(), expected);

  MPI_Finalize();
  check_throws(distributed::barrier, "MPI has been finalised");
}
