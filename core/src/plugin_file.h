#pragma once

#include <string>

namespace retape::detail {

/// Whether a shared library ends before the segments that it declares do. The loader would map
/// them all the same, and the process would die on touching them.
bool is_cut_short(const std::string& path);

}  // namespace retape::detail
