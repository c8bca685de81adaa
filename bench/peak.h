#pragma once

namespace bench {

/// The float32 operations a second that `threads` threads reach with nothing but fused
/// multiply-adds in the widest registers.
double measure_peak(int threads);

}  // namespace bench
