#pragma once

// Everything. <retape/tensor.h> is tensors, ops and autograd alone.

#include "retape/diagnostics/gradcheck.h"
#include "retape/io/dlpack.h"
#include "retape/io/idx.h"
#include "retape/nn/conv.h"
#include "retape/nn/linear.h"
#include "retape/nn/module.h"
#include "retape/nn/sequential.h"
#include "retape/optim/adam.h"
#include "retape/optim/sgd.h"
#include "retape/tensor.h"
