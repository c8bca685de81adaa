#pragma once

#include <cstdint>

#include "retape/core/api.h"
#include "retape/core/function_ref.h"

namespace retape {

/// How many threads a CPU kernel may use. It starts as OpenMP's default, within the process's
/// affinity and CPU quota, but is retape's own: setting it leaves OpenMP's settings alone.
RETAPE_API int get_num_threads();
RETAPE_API void set_num_threads(int count);

namespace detail {

/// The thread count for a kernel called here: one inside a parallel region.
RETAPE_API int available_threads();

RETAPE_API void run_in_parallel(int64_t count, int64_t grain,
                                FunctionRef<void(int64_t, int64_t)> body);

}  // namespace detail

/// Calls `body(begin, end)` on ranges that cover 0 to `count`, giving no thread fewer than `grain`
/// items. An exception from `body` is thrown again here.
template <class Body>
void parallel_for(int64_t count, int64_t grain, const Body& body) {
  if (count / 2 >= grain) {
    detail::run_in_parallel(count, grain, body);
  } else if (count > 0) {
    body(int64_t{0}, count);
  }
}

}  // namespace retape
