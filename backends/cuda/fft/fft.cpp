#include "fft.h"

#include <cufftXt.h>

#include <algorithm>
#include <list>
#include <mutex>
#include <string>

#include "retape/core/cuda.h"
#include "retape/core/make.h"

namespace retape::cuda_backend {
namespace {

/// Each plan holds tables on the card, which may be as large as one signal.
constexpr size_t most_plans = 64;

// cuFFT has no function that names a status.
std::string explain(cufftResult status) {
  switch (status) {
    case CUFFT_SETUP_FAILED: return "it could not start";
    case CUFFT_INVALID_SIZE: return "it refuses the sizes";
    case CUFFT_EXEC_FAILED: return "a kernel did not run";
    default: return fmt::format("status {}", static_cast<int>(status));
  }
}

void check(cufftResult status) {
  RETAPE_CHECK(status != CUFFT_ALLOC_FAILED, OutOfMemory, "fft: cuFFT is out of memory");
  RETAPE_CHECK(status == CUFFT_SUCCESS, DeviceError, "fft: cuFFT failed: {}", explain(status));
}

cudaDataType type_of(DType dtype) {
  if (is_complex(dtype)) return dtype == complex64 ? CUDA_C_32F : CUDA_C_64F;
  return dtype == float32 ? CUDA_R_32F : CUDA_R_64F;
}

struct Problem {
  int card;
  DType from;
  DType to;
  int64_t length;
  int64_t count;

  bool operator==(const Problem&) const = default;
};

struct Plan {
  Problem problem;
  cufftHandle handle = 0;
  size_t work_bytes = 0;
};

/// A plan that fails leaves nothing behind.
cufftResult try_to_make(Plan& plan) {
  const auto& [card, from, to, length, count] = plan.problem;
  cufftResult status = cufftCreate(&plan.handle);
  if (status != CUFFT_SUCCESS) return status;
  // The working memory comes from retape's cache, so a graph owns it and streams do not share it.
  status = cufftSetAutoAllocation(plan.handle, 0);
  if (status == CUFFT_SUCCESS) {
    long long size = length;
    status = cufftXtMakePlanMany(plan.handle, 1, &size, nullptr, 1, 1, type_of(from), nullptr, 1, 1,
                                 type_of(to), count, &plan.work_bytes, type_of(to_complex(from)));
  }
  if (status != CUFFT_SUCCESS) cufftDestroy(plan.handle);
  return status;
}

/// The plans of all threads and cards.
class Plans {
 public:
  /// The current card is the problem's.
  const Plan& find(const Problem& problem) {
    if (const auto kept = std::ranges::find(in_graphs_, problem, &Plan::problem);
        kept != in_graphs_.end()) {
      return *kept;
    }
    auto found = std::ranges::find(recent_, problem, &Plan::problem);
    if (found == recent_.end()) found = add(problem);
    std::list<Plan>& home = cuda::is_capturing() ? in_graphs_ : recent_;
    home.splice(home.begin(), recent_, found);
    return *found;
  }

 private:
  std::list<Plan>::iterator add(const Problem& problem) {
    std::list<Plan> made = {{problem}};
    cufftResult status = try_to_make(made.front());
    // cuFFT allocates directly from CUDA, so cached blocks may be what it lacks. It does not always
    // tell that from other failures.
    if (status != CUFFT_SUCCESS && !cuda::is_capturing()) {
      keep_at_most(0, problem.card);
      cuda::empty_cache();
      status = try_to_make(made.front());
    }
    check(status);
    if (!cuda::is_capturing()) keep_at_most(most_plans - 1, problem.card);
    recent_.splice(recent_.begin(), made);
    return recent_.begin();
  }

  /// Destroying a plan frees its tables, which waits for the work that is queued on the card.
  void keep_at_most(size_t count, int card) {
    size_t seen = 0;
    recent_.remove_if([&](const Plan& plan) {
      if (plan.problem.card != card || ++seen <= count) return false;
      cufftDestroy(plan.handle);
      return true;
    });
  }

  std::list<Plan> recent_;  ///< the last used first
  /// A graph reads its plans' tables at each replay, so these are never destroyed.
  std::list<Plan> in_graphs_;
};

}  // namespace
}  // namespace retape::cuda_backend

void retape_backend_fft(const retape::Tensor& result, const retape::Tensor& input, bool inverse,
                        cudaStream_t stream) {
  using namespace retape;                // NOLINT(google-build-using-namespace)
  using namespace retape::cuda_backend;  // NOLINT(google-build-using-namespace)
  // They outlive the program, since destroying a plan crashes once CUDA has shut down.
  static auto* const plans = new Plans;
  // A plan holds its stream and its working memory from when they are set until it is queued.
  static constinit std::mutex mutex;

  const int64_t length = (input.is_complex() ? result : input).size(-1);
  const int64_t count = input.numel() / input.size(-1);
  const std::lock_guard lock(mutex);
  const Plan& plan =
      plans->find({input.device().index(), input.dtype(), result.dtype(), length, count});
  // Like any tensor, it may be freed while the call is still queued.
  const Tensor work =
      detail::make_empty(std::max<size_t>(plan.work_bytes, 1), uint8, input.device());
  check(cufftSetStream(plan.handle, stream));
  check(cufftSetWorkArea(plan.handle, work.data_ptr()));
  check(cufftXtExec(plan.handle, input.data_ptr(), result.data_ptr(),
                    inverse ? CUFFT_INVERSE : CUFFT_FORWARD));
}
