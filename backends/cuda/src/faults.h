#pragma once

#include "kernels/arguments.h"

// A failed assertion on a card would end CUDA for the whole process. Kernels note a bad index here
// instead, leave the access out, and the host throws when it next waits for the card.

namespace retape::cuda_backend {

gpu::Fault* fault_record(int device);

/// Throws IndexError or ValueError for the fault noted on a card, if any, and clears it.
void throw_noted_fault(int device);

}  // namespace retape::cuda_backend
