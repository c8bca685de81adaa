#pragma once

#include <vector>

#include "retape/nn/module.h"

// C++ cannot list a struct's fields, so each module notes where it lives, and the layers of a
// model are those that live within its bytes.

namespace retape::detail {

/// If memory runs out, the module is not recorded, and only the check for unlisted layers is lost.
void note_birth(const nn::Module& module) noexcept;
void note_death(const nn::Module& module) noexcept;

/// In the order of their addresses.
std::vector<const nn::Module*> live_modules_in(Extent extent);

}  // namespace retape::detail
