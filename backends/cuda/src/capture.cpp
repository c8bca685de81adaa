#include "capture.h"

#include <algorithm>
#include <exception>
#include <memory>

#include "block_cache.h"
#include "launch.h"

namespace retape::cuda_backend {
namespace {

constinit thread_local CapturedGraph* recording_now = nullptr;

}  // namespace

CapturedGraph* CapturedGraph::in_progress() { return recording_now; }

CapturedGraph::CapturedGraph(int device)
    : last_used_on_(cuda::current_stream(device)), capturing_on_(last_used_on_) {
  BlockCache::of(device).add_graph(this);
}

// This need not wait for a running replay. CUDA defers freeing the graph until it ends, and the
// blocks go to the stream of the last replay, which reuses them only in order.
CapturedGraph::~CapturedGraph() {
  if (executable_) cudaGraphExecDestroy(executable_);
  BlockCache& cache = BlockCache::of(last_used_on_.device());
  cache.hand_over(this, last_used_on_.handle());
  for (void* block : kept_) {
    cache.note_use(block, last_used_on_);
    cache.give(block);
  }
}

void CapturedGraph::capture(FunctionRef<void()> work) {
  const OnDevice on(last_used_on_.device());
  // The default stream cannot be captured, and a pooled one may be in another thread's use.
  cudaStream_t own = nullptr;
  check(cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking), "Graph");
  const std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)> stream(own, cudaStreamDestroy);
  capturing_on_ = cuda::Stream::external(own, on.device());
  const cuda::StreamGuard guard(capturing_on_);

  // The relaxed mode allows allocating and loading kernels, and leaves other threads alone.
  check(cudaStreamBeginCapture(own, cudaStreamCaptureModeRelaxed), "Graph");
  recording_now = this;
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  recording_now = nullptr;
  cudaGraph_t graph = nullptr;
  cudaError_t status = cudaStreamEndCapture(own, &graph);
  if (!failure && status == cudaSuccess)
    status = cudaGraphInstantiateWithFlags(&executable_, graph, 0);
  if (graph) cudaGraphDestroy(graph);
  if (failure) {
    cudaGetLastError();
    std::rethrow_exception(failure);
  }
  check(status, "Graph");
}

CapturedGraph::RandomBlocks CapturedGraph::reserve(Generator& generator, uint64_t blocks) {
  auto use = std::ranges::find(random_uses_, &generator, &RandomUse::generator);
  if (use == random_uses_.end()) {
    // The block belongs to the stream and not to the graph, because the graph's kernels may
    // overwrite any of the graph's own blocks.
    void* cell = BlockCache::of(last_used_on_.device())
                     .take(sizeof(gpu::RandomPosition), last_used_on_.handle());
    keep(cell);
    use = random_uses_.insert(use, {&generator, static_cast<gpu::RandomPosition*>(cell), 0});
  }
  return {use->position, std::exchange(use->blocks, use->blocks + blocks)};
}

void CapturedGraph::replay() {
  const OnDevice on(last_used_on_.device());
  const cuda::Stream stream = cuda::current_stream(on.device());
  if (stream != last_used_on_) stream.wait_stream(last_used_on_);
  last_used_on_ = stream;
  for (const RandomUse& use : random_uses_) {
    const GeneratorState start = use.generator->reserve(use.blocks);
    launch_over(on, {"random.h", "SetPosition"}, 1,
                gpu::SetPositionArguments{use.position, {start.seed, start.offset}});
  }
  check(cudaGraphLaunch(executable_, stream.handle()), "replay");
}

}  // namespace retape::cuda_backend
