#pragma once

#include <cstdint>
#include <vector>

#include "context.h"
#include "kernels/arguments.h"
#include "retape/core/generator.h"

namespace retape::cuda_backend {

/// A captured graph, and the memory that its kernels use.
class CapturedGraph {
 public:
  explicit CapturedGraph(int device);
  CapturedGraph(const CapturedGraph&) = delete;
  CapturedGraph& operator=(const CapturedGraph&) = delete;
  ~CapturedGraph();

  /// The one that this thread is capturing, or null.
  static CapturedGraph* in_progress();

  void capture(FunctionRef<void()> work);
  void replay();

  /// Where it is being captured.
  const cuda::Stream& stream() const { return capturing_on_; }

  /// Takes over a block that was allocated before the capture and freed during it. It stays out of
  /// the cache, because replays may read it.
  void keep(void* block) { kept_.push_back(block); }

  struct RandomBlocks {
    const gpu::RandomPosition* replayed;  ///< on the card: where each replay's numbers start
    uint64_t offset;                      ///< from there
  };

  /// Reserves Philox blocks within the range that each replay will take from the generator.
  RandomBlocks reserve(Generator& generator, uint64_t blocks);

 private:
  struct RandomUse {
    Generator* generator;
    gpu::RandomPosition* position;
    uint64_t blocks;
  };

  cuda::Stream last_used_on_;
  cuda::Stream capturing_on_;
  cudaGraphExec_t executable_ = nullptr;
  std::vector<void*> kept_;
  std::vector<RandomUse> random_uses_;
};

}  // namespace retape::cuda_backend
