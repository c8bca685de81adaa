#pragma once

#include <string_view>

#include "retape/nn/packed_sequence.h"

namespace retape::detail {

/// Throws unless the parts of a packed sequence fit each other. `caller` opens the message.
void check_packed(std::string_view caller, const nn::PackedSequence& packed);

}  // namespace retape::detail
