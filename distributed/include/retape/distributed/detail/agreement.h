#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "retape/core/function_ref.h"

// MPI would hang, or mix up bytes, if ranks began different collectives. So each call first
// exchanges a description of itself, whose size is fixed. All of these work in a world of one.

namespace retape::detail {

/// The same on every host.
uint64_t digest_of(std::string_view bytes);

/// Returns each rank's number. Throws DistributedError on all unless all have the same `call`.
std::vector<int64_t> agree_on(std::string_view call, int64_t number = 0);

/// The text of the lowest rank that has any.
std::string first_text(std::string_view call, std::string own);

/// Runs `work` on rank 0 while the others wait. If it throws, they throw IoError with its message.
void on_first_rank(std::string_view call, FunctionRef<void()> work);

}  // namespace retape::detail
