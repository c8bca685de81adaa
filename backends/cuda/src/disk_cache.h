#pragma once

#include <optional>
#include <string>
#include <string_view>

// Compiled kernels, kept between runs in RETAPE_KERNEL_CACHE or else in the user's cache folder.
// It only saves time, so a file that is damaged or cannot be written is passed over.

namespace retape::cuda_backend {

/// Sixteen hexadecimal digits that depend on every byte.
std::string digest(std::string_view bytes);

std::optional<std::string> read_cached(const std::string& key);
void write_cached(const std::string& key, const std::string& code);

}  // namespace retape::cuda_backend
