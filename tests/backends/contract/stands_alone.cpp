#include "retape/core/philox.h"
#include "retape/linalg/determinant.h"
#include "retape/pointwise/all.h"
#include "retape/pooling/windows.h"
#include "retape/recurrence/cells.h"
#include "retape/update/rules.h"

static_assert(retape::pointwise::All::index_of<retape::pointwise::Add>() >= 0);

float scaled_sum(float a, float b) { return retape::pointwise::AddScaled::value(a, b, 2.0F); }
