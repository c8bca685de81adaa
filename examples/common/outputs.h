#pragma once

#include <string>

// Checks of the files that a program will write, made before it spends any time on training. An
// empty path stands for no file, and passes.

namespace example {

/// Throws IoError if the folder of a file is not there to write to.
void check_can_create(const std::string& path);

/// Whether saving to `path` would destroy anything but the file `resumed`, which the run continues.
bool would_overwrite(const std::string& path, const std::string& resumed);

/// Throws IoError unless the weights that `--save` names can be written without replacing a file.
void check_can_save(const std::string& path);

}  // namespace example
