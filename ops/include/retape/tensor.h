#pragma once

// Tensors, ops and autograd, without layers, optimisers or files.

#include "retape/autograd/engine.h"
#include "retape/autograd/grad_mode.h"
#include "retape/autograd/node.h"
#include "retape/core/cuda.h"
#include "retape/core/generator.h"
#include "retape/core/index.h"
#include "retape/core/promotion.h"
#include "retape/core/tensor.h"
#include "retape/core/threads.h"
#include "retape/ops/binary.h"
#include "retape/ops/creation.h"
#include "retape/ops/indexing.h"
#include "retape/ops/network.h"
#include "retape/ops/operators.h"
#include "retape/ops/order.h"
#include "retape/ops/products.h"
#include "retape/ops/random.h"
#include "retape/ops/reduction.h"
#include "retape/ops/shaping.h"
#include "retape/ops/unary.h"
