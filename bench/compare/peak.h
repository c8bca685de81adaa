#pragma once

#include <string_view>

namespace bench {

/// The float32 operations a second that `threads` threads reach with nothing but fused
/// multiply-adds in the widest registers. `isa`, unless empty, caps their width.
double measure_peak(int threads, std::string_view isa);

}  // namespace bench
