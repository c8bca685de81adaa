#include <algorithm>
#include <complex>

#include "blas.h"
#include "team.h"

namespace retape::cpu_backend {
namespace {

template <class T>
void multiply_one(const Product& product, int64_t index) {
  const auto pick = [&](Matrices stack) {
    stack.data = static_cast<const T*>(stack.data) + index * stack.stack_stride;
    return stack;
  };
  const int64_t columns = product.columns;
  T* result = static_cast<T*>(product.result) + index * product.rows * columns;
  if (const auto* bias = static_cast<const T*>(product.bias)) {
    for (int64_t row = 0; row < product.rows; ++row) {
      std::copy_n(bias, columns, result + row * columns);
    }
  }
  blas::multiply(product.rows, columns, product.depth, pick(product.a), pick(product.b),
                 blas::Result<T>{result, columns, product.bias != nullptr});
}

template <class T>
void multiply_stack(const Product& product) {
  const int threads = threads_for(product.multiplications());
  const bool by_matrix = shares_evenly(product.count, threads);
  for_each_share(by_matrix ? threads : 1, product.count, [&](int64_t, int64_t first, int64_t last) {
    for (int64_t index = first; index < last; ++index) multiply_one<T>(product, index);
  });
}

}  // namespace

void multiply_with_blas(const Product& product) {
  blas::load();
  switch (product.dtype) {
    case float32: return multiply_stack<float>(product);
    case float64: return multiply_stack<double>(product);
    case complex64: return multiply_stack<std::complex<float>>(product);
    default: return multiply_stack<std::complex<double>>(product);
  }
}

}  // namespace retape::cpu_backend
