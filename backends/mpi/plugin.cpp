// Joins and leaves an MPI job, which the program may have begun itself.

#include <mpi.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "collectives.h"

namespace retape::mpi_backend {
namespace {

bool is_finalized() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  return finalized != 0;
}

// MPI_Finalize waits for the other ranks, which may be waiting for this one in a collective. So a
// rank that fails exits without finalising, and mpirun then ends the rest.
void finalize_after_success(int status, void* owner) {
  const bool is_forked_child = *static_cast<const pid_t*>(owner) != getpid();
  if (status == 0 && !is_forked_child && !is_finalized()) MPI_Finalize();
}

void initialize_unless_done(bool has_communicator) {
  RETAPE_CHECK(!is_finalized(), DistributedError,
               "distributed::init: the program has finalised MPI already");
  int initialized = 0;
  MPI_Initialized(&initialized);
  if (initialized != 0) return;
  RETAPE_CHECK(!has_communicator, DistributedError,
               "distributed::init: it was given a communicator, but MPI is not initialised");
  int provided = 0;
  check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided), "MPI_Init_thread");
  static pid_t owner = getpid();
  on_exit(finalize_after_success, &owner);
}

kernels::Place place_in(MPI_Comm communicator) {
  kernels::Place place;
  MPI_Comm_rank(communicator, &place.rank);
  MPI_Comm_size(communicator, &place.size);
  MPI_Comm host = MPI_COMM_NULL;
  check(MPI_Comm_split_type(communicator, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host),
        "MPI_Comm_split_type");
  MPI_Comm_rank(host, &place.local_rank);
  MPI_Comm_size(host, &place.local_size);
  MPI_Comm_free(&host);
  return place;
}

class Mpi final : public kernels::Transport {
 public:
  explicit Mpi(const kernels::HostSetup& setup) : leave_(setup.leave) {
    initialize_unless_done(setup.communicator.has_value());
    MPI_Comm given = setup.communicator ? MPI_Comm_f2c(*setup.communicator) : MPI_COMM_WORLD;
    RETAPE_CHECK(given != MPI_COMM_NULL && given != MPI_Comm{}, ValueError,
                 "distributed::init: {} names no communicator; pass what MPI_Comm_c2f gives",
                 *setup.communicator);
    // A copy, so that the program's own messages and error handler are not touched.
    check(MPI_Comm_dup(given, &communicator_), "MPI_Comm_dup");
    MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_RETURN);
    place_ = place_in(communicator_);

    // MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF. That calls before_finalize,
    // whether retape or the program finalises MPI.
    int key = MPI_KEYVAL_INVALID;
    check(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, before_finalize, &key, nullptr),
          "MPI_Comm_create_keyval");
    check(MPI_Comm_set_attr(MPI_COMM_SELF, key, this), "MPI_Comm_set_attr");
  }

  kernels::Place place() const override { return place_; }

  kernels::Request* start(const kernels::Collective& collective) override {
    return mpi_backend::start(collective, communicator_, place_.size);
  }

 private:
  static int before_finalize(MPI_Comm /*self*/, int /*key*/, void* value, void* /*extra*/) {
    auto& mpi = *static_cast<Mpi*>(value);
    if (!mpi.leave_()) {
      std::fflush(nullptr);
      MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    return MPI_Comm_free(&mpi.communicator_);
  }

  bool (*leave_)() noexcept;
  MPI_Comm communicator_ = MPI_COMM_NULL;
  kernels::Place place_;
};

}  // namespace
}  // namespace retape::mpi_backend

retape::kernels::Transport* retape_transport(int version, const void* setup) {
  if (version != retape::kernels::transport_version) return nullptr;
  return new retape::mpi_backend::Mpi(*static_cast<const retape::kernels::HostSetup*>(setup));
}
