#pragma once

#include <functional>

#include "machine.h"

// Work waits in its stream until something depends on it, so a missing wait gives wrong values.

namespace simulator {

/// Queues work on a stream of the current card, or records it if the stream is being captured.
void enqueue(cudaStream_t stream, std::function<void()> work);

/// Fails if the stream is being captured, which invalidates the capture.
void forbid_capture(cudaStream_t stream);

/// Runs everything that is queued on a card.
void finish_card(int card);

}  // namespace simulator
