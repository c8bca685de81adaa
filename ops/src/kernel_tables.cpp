// Defines and exports every table of the kernel contract, once.

#define RETAPE_KERNEL(name, ...) RETAPE_API constinit Table<__VA_ARGS__> name(#name)

#include "retape/kernels/attention.h"
#include "retape/kernels/averaging.h"
#include "retape/kernels/check.h"
#include "retape/kernels/ctc.h"
#include "retape/kernels/distances.h"
#include "retape/kernels/embedding.h"
#include "retape/kernels/fft.h"
#include "retape/kernels/grid_sample.h"
#include "retape/kernels/indexing.h"
#include "retape/kernels/linalg.h"
#include "retape/kernels/network.h"
#include "retape/kernels/normalization.h"
#include "retape/kernels/optimizer.h"
#include "retape/kernels/pointwise.h"
#include "retape/kernels/products.h"
#include "retape/kernels/random.h"
#include "retape/kernels/recurrence.h"
#include "retape/kernels/reduction.h"
