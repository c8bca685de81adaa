#include <atomic>
#include <cstddef>

#include "gemm.h"
#include "primitive_cache.h"
#include "team.h"

namespace retape::cpu_backend {
namespace {

using onednn::Layout;

/// How many matrices oneDNN is told of: one, if the stack only repeats it.
int64_t distinct(const Product& product, const Matrices& matrices) {
  return matrices.stack_stride == 0 ? 1 : product.count;
}

onednn::Primitive make_matmul(const Product& product) {
  const auto layout = [&](const Matrices& matrices, int64_t rows, int64_t columns) -> Layout {
    const auto type = onednn::data_type(product.dtype);
    const int64_t row_stride = matrices.row_stride;
    const int64_t column_stride = matrices.column_stride;
    if (product.count == 1) return {{rows, columns}, type, {row_stride, column_stride}};
    const int64_t count = distinct(product, matrices);
    const int64_t span = std::max(rows * row_stride, columns * column_stride);
    return {{count, rows, columns},
            type,
            {count == 1 ? span : matrices.stack_stride, row_stride, column_stride}};
  };
  const int64_t columns = product.columns;
  const Matrices bias{product.bias, columns, 1};
  const Matrices result{product.result, columns, 1, product.rows * columns};
  return {onednn::describe<dnnl::matmul>(onednn::engine(), onednn::attributes(),
                                         layout(product.a, product.rows, product.depth),
                                         layout(product.b, product.depth, columns),
                                         product.bias ? layout(bias, 1, columns) : Layout(),
                                         layout(result, product.rows, columns)),
          {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_BIAS, DNNL_ARG_DST}};
}

bool multiply_on(int threads, const Product& product) {
  const Matrices& a = product.a;
  const Matrices& b = product.b;
  const TeamSize team(threads);
  // clang-format off
  const onednn::Key key{threads, static_cast<int64_t>(product.dtype), product.bias ? 1 : 0,
                        product.count, product.rows, product.columns, product.depth,
                        a.stack_stride, a.row_stride, a.column_stride,
                        b.stack_stride, b.row_stride, b.column_stride};
  // clang-format on
  onednn::Primitive* matmul =
      onednn::PrimitiveCache<onednn::Primitive>::find(key, [&] { return make_matmul(product); });
  if (matmul) matmul->run({a.data, b.data, product.bias, product.result});
  return matmul != nullptr;
}

/// With fewer rows than this, a thread would spend too much of its time rearranging `b`.
constexpr int64_t min_rows_by_share = 64;

}  // namespace

bool multiply_with_onednn(const Product& product) {
  onednn::generate_first_code();
  const int threads = threads_for(product.multiplications());
  if (threads == 1 || product.count > 1 ||
      product.multiplications() > max_multiplications_by_share ||
      product.rows < threads * min_rows_by_share) {
    return multiply_on(threads, product);
  }
  // Split by rows, as the ops before and after this one are, so that each thread finds its rows in
  // its own cache.
  const int64_t size = element_size(product.dtype);
  std::atomic<bool> is_done = true;
  for_each_share(threads, product.rows, [&](int64_t, int64_t first, int64_t last) {
    Product part = product;
    part.rows = last - first;
    part.a.data = static_cast<const std::byte*>(part.a.data) + first * part.a.row_stride * size;
    part.result = static_cast<std::byte*>(part.result) + first * part.columns * size;
    if (!multiply_on(1, part)) is_done = false;
  });
  return is_done;
}

}  // namespace retape::cpu_backend
