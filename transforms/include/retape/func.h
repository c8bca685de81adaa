#pragma once

// Transforms of functions, as torch.func has them. They nest in any order.

#include "retape/func/derivatives.h"
#include "retape/func/modules.h"
#include "retape/func/vmap.h"
