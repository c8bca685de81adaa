#include "blas.h"

#include <complex>
#include <type_traits>

#include "openblas.h"
#include "team.h"

namespace retape::cpu_backend::blas {
namespace {

template <class T>
auto* gemm_in(const OpenBlas& library) {
  if constexpr (std::is_same_v<T, float>) {
    return library->sgemm;
  } else if constexpr (std::is_same_v<T, double>) {
    return library->dgemm;
  } else if constexpr (std::is_same_v<T, std::complex<float>>) {
    return library->cgemm;
  } else {
    return library->zgemm;
  }
}

/// Real factors go by value and complex ones by address.
template <class T>
auto as_argument(const T& factor) {
  if constexpr (std::is_floating_point_v<T>) {
    return factor;
  } else {
    return &factor;
  }
}

blasint narrow(int64_t size) {
  RETAPE_CHECK(size <= largest_size, ShapeError, "BLAS takes sizes up to {}, but a product has {}",
               largest_size, size);
  return static_cast<blasint>(size);
}

struct Order {
  CBLAS_TRANSPOSE transpose;
  blasint stride;
};

Order order_of(const Matrices& matrix, int64_t columns) {
  if (matrix.column_stride == 1 && matrix.row_stride >= columns) {
    return {CblasNoTrans, narrow(matrix.row_stride)};
  }
  return {CblasTrans, narrow(matrix.column_stride)};
}

/// Chooses how many bands of rows to cut the result into. The best choice makes each thread's tile
/// nearly square, which minimises how much of the operands is packed by more than one thread.
int bands_for(int threads, int64_t rows, int64_t columns) {
  const auto packed = [&](int bands) { return rows * (threads / bands) + columns * bands; };
  int best = 1;
  for (int bands = 2; bands <= threads; ++bands) {
    if (threads % bands == 0 && packed(bands) <= packed(best)) best = bands;
  }
  return best;
}

}  // namespace

// OpenBLAS's own threads are not used: a threaded call exits the program if memory is short.
template <class T>
void multiply(int64_t rows, int64_t columns, int64_t depth, const Matrices& a, const Matrices& b,
              Result<T> result) {
  const Order left = order_of(a, depth);
  const Order right = order_of(b, columns);
  const T alpha = 1;
  const T beta = result.accumulate ? 1 : 0;
  const auto multiply_tile = [&](int64_t top, int64_t bottom, int64_t first, int64_t last) {
    const OpenBlas library;
    library.call(gemm_in<T>(library), CblasRowMajor, left.transpose, right.transpose,
                 narrow(bottom - top), narrow(last - first), narrow(depth), as_argument(alpha),
                 static_cast<const T*>(a.data) + top * a.row_stride, left.stride,
                 static_cast<const T*>(b.data) + first * b.column_stride, right.stride,
                 as_argument(beta), result.data + top * result.row_stride + first,
                 narrow(result.row_stride));
  };
  const int threads = threads_for(static_cast<double>(rows * columns) * depth);
  if (threads == 1) return multiply_tile(0, rows, 0, columns);

  const int bands = bands_for(threads, rows, columns);
  const int across = threads / bands;
  for_each_share(threads, threads, [&](int64_t tile, int64_t, int64_t) {
    const int64_t band = tile / across;
    const int64_t place = tile % across;
    multiply_tile(rows * band / bands, rows * (band + 1) / bands, columns * place / across,
                  columns * (place + 1) / across);
  });
}

template void multiply(int64_t, int64_t, int64_t, const Matrices&, const Matrices&, Result<float>);
template void multiply(int64_t, int64_t, int64_t, const Matrices&, const Matrices&, Result<double>);
template void multiply(int64_t, int64_t, int64_t, const Matrices&, const Matrices&,
                       Result<std::complex<float>>);
template void multiply(int64_t, int64_t, int64_t, const Matrices&, const Matrices&,
                       Result<std::complex<double>>);

}  // namespace retape::cpu_backend::blas
