#pragma once

// What the author of an op needs: the protocol, ops from two lambdas, the registry, the dtype
// switch, parallel_for and RETAPE_CHECK.

#include "retape/core/dtype_switch.h"
#include "retape/ops/custom_op.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
