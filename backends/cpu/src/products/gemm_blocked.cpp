#include <algorithm>

#include "isa.h"
#include "matrix_parts.h"
#include "retape/core/threads.h"
#include "team.h"

// Shares a product out among threads, for the plugin's own register-blocked loops.

namespace retape::cpu_backend {
namespace {

/// Threads that share the columns get whole cache lines of the result.
constexpr int64_t columns_in_unit = 16;

template <class T>
void multiply(const Product& product) {
  const ProductLoops<T>& loops = *float_loops<T>().products;
  const auto multiply_one = [&](const MatrixProduct<T>& part, bool is_first_share) {
    loops.multiply(part, ShareScratch<T>(product, is_first_share, loops.scratch_for(part)).data());
  };
  // A small product would notice the divisions below.
  if (product.count == 1 && product.multiplications() < 2 * blocked_work_per_thread) {
    return multiply_one(one_of<T>(product, 0), true);
  }
  // Every thread reads all of the operand that is not cut, so that should be the smaller. A packed
  // `b` can be cut only between its panels, and must have enough of them.
  const int64_t column_unit = product.b_is_packed ? loops.panel_width : columns_in_unit;
  const bool cuts_rows =
      product.rows >= product.columns ||
      (product.b_is_packed && !shares_evenly((product.columns + column_unit - 1) / column_unit,
                                             detail::available_threads()));
  const int64_t unit = cuts_rows ? rows_in_unit : column_unit;
  const int64_t units = ((cuts_rows ? product.rows : product.columns) + unit - 1) / unit;
  const int64_t per_unit = unit * (cuts_rows ? product.columns : product.rows) * product.depth;
  const auto multiply_units = [&](int64_t next, int64_t end) {
    const bool is_first_share = next == 0;
    while (next < end) {
      const int64_t first = next % units;
      const int64_t last = std::min(units, first + end - next);
      multiply_one((cuts_rows ? rows_of<T> : columns_of<T>)(one_of<T>(product, next / units),
                                                            first * unit, last * unit),
                   is_first_share);
      next += last - first;
    }
  };
  parallel_for(product.count * units, blocked_work_per_thread / per_unit + 1, multiply_units);
}

}  // namespace

void multiply_in_blocks(const Product& product) {
  switch_float(product.dtype, [&]<class T>() { multiply<T>(product); });
}

}  // namespace retape::cpu_backend
