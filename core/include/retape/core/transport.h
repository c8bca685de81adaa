#pragma once

#include <cstdint>
#include <optional>

#include "retape/core/api.h"
#include "retape/core/dtype.h"
#include "retape/core/error.h"

// What the MPI and NCCL plugins implement. Programs use retape/distributed.h.

namespace retape {

/// Ranks that disagree, wait in vain, or learn that another has failed.
struct RETAPE_API DistributedError : Error {
  using Error::Error;
};

namespace distributed {
enum class ReduceOp : uint8_t { sum, avg, product, min, max };
}

namespace kernels {

/// Raised whenever anything in this namespace of this file changes.
inline constexpr int transport_version = 1;

/// One exchange among all ranks, on dense memory of the transport's device.
struct Collective {
  enum class Kind : uint8_t { all_reduce, broadcast, all_gather };

  Kind kind;
  const void* from;  ///< apart from `to`; a broadcast has none
  void* to;
  int64_t count;        ///< of elements from one rank, at least 1
  DType dtype = uint8;  ///< all_reduce takes int32, int64 and floats; the others take bytes
  distributed::ReduceOp op = distributed::ReduceOp::sum;  ///< never avg
  int root = 0;
};

/// A collective under way. Its memory is in use until it is done, and only then is it destroyed.
class RETAPE_API Request {
 public:
  virtual ~Request() = default;

  /// Moves the work on, without blocking. Throws DistributedError.
  virtual bool is_done() = 0;
};

/// Where a process stands among all, and among those on its host.
struct Place {
  int rank = 0;
  int size = 1;
  int local_rank = 0;
  int local_size = 1;
};

/// A plugin's one instance lives as long as the process.
class RETAPE_API Transport {
 public:
  virtual Place place() const = 0;

  /// All ranks start the same collectives in the same order. The caller owns the result.
  virtual Request* start(const Collective& collective) = 0;

 protected:
  ~Transport() = default;
};

/// What the MPI plugin needs.
struct HostSetup {
  std::optional<int> communicator;
  /// Called as MPI is finalised, while it still works. On false, the whole job is aborted.
  bool (*leave)() noexcept;
};

/// What the NCCL plugin needs, whose ranks find each other through MPI.
struct CardSetup {
  Place place;
  int device;
  void (*copy_from_first_rank)(void* bytes, int64_t count);
};

}  // namespace kernels
}  // namespace retape

/// A plugin's one exported function, whose `setup` is one of the two above. It returns null unless
/// `version` is its own transport_version.
extern "C" RETAPE_API retape::kernels::Transport* retape_transport(int version, const void* setup);
