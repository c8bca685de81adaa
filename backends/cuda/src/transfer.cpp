#include "transfer.h"

#include "block_cache.h"
#include "faults.h"

namespace retape::cuda_backend {
namespace {

// The source's stream copies, between two waits that order it with the target's.
void between_cards(void* to, int to_card, const void* from, int from_card, size_t bytes) {
  check_not_capturing("a copy between cards");
  const cuda::Stream source = cuda::current_stream(from_card);
  const cuda::Stream target = cuda::current_stream(to_card);
  source.wait_stream(target);
  const OnDevice on(from_card);
  check(cudaMemcpyPeerAsync(to, to_card, from, from_card, bytes, on.stream()),
        "copying between cards");
  target.wait_stream(source);
}

}  // namespace

void wait_for(const cuda::Stream& stream) {
  check_not_capturing("waiting for the card");
  const OnDevice on(stream.device());
  check(cudaStreamSynchronize(stream.handle()), "waiting for a stream");
  throw_noted_fault(stream.device());
}

void transfer(void* to, Device to_device, const void* from, Device from_device, size_t bytes,
              bool blocks) {
  if (!to_device.is_cpu() && !from_device.is_cpu()) {
    between_cards(to, to_device.index(), from, from_device.index(), bytes);
    return;
  }
  const bool uploads = from_device.is_cpu();
  const void* host = uploads ? from : to;
  const bool goes_on = !blocks && BlockCache::pinned().contains(host);
  if (!goes_on) check_not_capturing("a blocking copy to or from the host, such as item(),");

  const OnDevice on((uploads ? to_device : from_device).index());
  check(cudaMemcpyAsync(to, from, bytes, uploads ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost,
                        on.stream()),
        "copying between host and card");
  const cuda::Stream stream = cuda::current_stream(on.device());
  // An upload waits too. If the program pinned the memory itself, CUDA would return before reading
  // it, and retape cannot tell such memory from any other.
  if (!goes_on) {
    wait_for(stream);
  } else if (!cuda::is_capturing()) {
    BlockCache::pinned().note_use(host, stream);
  }
}

}  // namespace retape::cuda_backend
