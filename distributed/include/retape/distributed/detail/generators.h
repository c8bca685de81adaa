#pragma once

#include <string>

#include "retape/core/generator.h"
#include "retape/io/state_dict.h"

// In a checkpoint, a generator is the one part that differs between ranks. `name` is the part's.

namespace retape::detail {

/// Adds every rank's state to rank 0's.
void add_all_ranks(StateDict& file, const std::string& name, const Generator& generator);

/// Puts this rank's state in the place of rank 0's. A rank that the file lacks gets rank 0's, with
/// a seed as far from that as their seeds are apart now.
void choose_own_rank(StateDict& file, const std::string& name, const Generator& generator);

}  // namespace retape::detail
