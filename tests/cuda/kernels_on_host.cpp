// No other source includes the device code, so this one shows it to clang-tidy.

#include "simulator/prelude.h"
// The prelude must come first.
#include "kernels/attention.h"
#include "kernels/averaging.h"
#include "kernels/cross_entropy.h"
#include "kernels/embedding.h"
#include "kernels/indexing.h"
#include "kernels/integer_gemm.h"
#include "kernels/map.h"
#include "kernels/norm.h"
#include "kernels/optimizer.h"
#include "kernels/order.h"
#include "kernels/pooling.h"
#include "kernels/random.h"
#include "kernels/reduce.h"
#include "kernels/scan.h"
