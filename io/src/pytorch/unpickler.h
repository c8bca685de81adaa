#pragma once

#include <cstdint>

#include "retape/io/detail/document.h"
#include "retape/io/detail/source.h"

namespace retape::detail::pickle {

/// Adds the values of the pickle at `position` to a document, gives their root, and moves
/// `position` to the pickle's end. A call stays a record of what was to be called: nothing is run.
Value& parse(const Source& source, int64_t& position, Document& document);

}  // namespace retape::detail::pickle
