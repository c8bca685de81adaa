#pragma once

#include <string>

// What the build was configured with.

namespace bench {

inline std::string in_source(const std::string& path) { return BENCH_SOURCE "/" + path; }
inline std::string in_build(const std::string& path) { return BENCH_BUILD "/" + path; }
inline std::string in_pytorch(const std::string& path) { return BENCH_PYTORCH "/" + path; }
inline constexpr const char* compiler = BENCH_COMPILER;

}  // namespace bench
