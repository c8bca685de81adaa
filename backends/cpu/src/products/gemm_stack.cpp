#include <algorithm>

#include "gemm.h"
#include "isa.h"
#include "loops/stacks.h"
#include "retape/core/threads.h"

// A row of a tiny matrix would leave most of a vector idle, so the vectors run along the stack.

namespace retape::cpu_backend {
namespace {

/// Moving the elements into lanes takes most of the time, so the work is counted in those.
constexpr int64_t stack_elements_per_thread = int64_t{1} << 15;

/// A shorter stack leaves too many lanes idle.
constexpr int64_t shortest_stack = 8;

/// Moving more than this for one product costs more than a call of the blocked loops.
constexpr int64_t most_bytes_in_lanes = 768;

int64_t elements_of_one(const Product& product) {
  return (product.rows + product.columns) * product.depth + product.rows * product.columns;
}

template <class T>
void multiply_stack(const Product& product, int64_t first, int64_t last) {
  const auto part = [&](const Matrices& x) -> StridedStack<T> {
    return {static_cast<const T*>(x.data) + first * x.stack_stride, x.stack_stride, x.row_stride,
            x.column_stride};
  };
  float_loops<T>().stacks->multiply(
      {.out = static_cast<T*>(product.result) + first * product.rows * product.columns,
       .a = part(product.a),
       .b = part(product.b),
       .count = last - first,
       .rows = product.rows,
       .columns = product.columns,
       .depth = product.depth});
}

}  // namespace

bool suits_lanes(const Product& product) {
  const DType dtype = product.dtype;
  return product.count >= shortest_stack && !product.bias &&
         (dtype == float32 || dtype == float64) &&
         std::max({product.rows, product.columns, product.depth}) <= longest_side_in_lanes &&
         elements_of_one(product) * element_size(dtype) <= most_bytes_in_lanes;
}

void multiply_along_stack(const Product& product) {
  const int64_t grain = stack_elements_per_thread / elements_of_one(product);
  parallel_for(product.count, grain, [&](int64_t first, int64_t last) {
    switch_float(product.dtype, [&]<class T>() { multiply_stack<T>(product, first, last); });
  });
}

}  // namespace retape::cpu_backend
