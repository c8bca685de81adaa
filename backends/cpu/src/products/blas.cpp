#include "blas.h"

#include <complex>
#include <type_traits>

#include "openblas.h"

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

}  // namespace

template <class T>
void multiply(int64_t rows, int64_t columns, int64_t depth, const Matrices& a, const Matrices& b,
              Result<T> result) {
  const OpenBlas library;
  auto* const gemm = gemm_in<T>(library);
  const Order left = order_of(a, depth);
  const Order right = order_of(b, columns);
  const T alpha = 1;
  const T beta = result.accumulate ? 1 : 0;
  gemm(CblasRowMajor, left.transpose, right.transpose, narrow(rows), narrow(columns), narrow(depth),
       as_argument(alpha), static_cast<const T*>(a.data), left.stride,
       static_cast<const T*>(b.data), right.stride, as_argument(beta), result.data,
       narrow(result.row_stride));
}

template void multiply(int64_t, int64_t, int64_t, const Matrices&, const Matrices&, Result<float>);
template void multiply(int64_t, int64_t, int64_t, const Matrices&, const Matrices&, Result<double>);
template void multiply(int64_t, int64_t, int64_t, const Matrices&, const Matrices&,
                       Result<std::complex<float>>);
template void multiply(int64_t, int64_t, int64_t, const Matrices&, const Matrices&,
                       Result<std::complex<double>>);

}  // namespace retape::cpu_backend::blas
