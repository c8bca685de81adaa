#pragma once

#include "pytorch/storages.h"
#include "retape/io/detail/document.h"

namespace retape::detail::pytorch {

/// Turns the calls by which a pickle would rebuild tensors, NumPy's arrays and bytes into those
/// values, in place. Other calls stay objects.
void rebuild(Document& document, const Source& source, Storages& storages);

}  // namespace retape::detail::pytorch
