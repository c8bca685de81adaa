#include "retape/linalg/determinant.h"

#include <cmath>
#include <limits>

#include "linalg/batch.h"
#include "linalg/tiny.h"

namespace retape::cpu_backend {
namespace {

/// A matrix that is stored by columns, in the form that `determinant::Factors` takes.
template <class T>
struct Entries {
  using Number = T;
  using Real = decltype(std::abs(T()));

  T operator()(int row, int column) const { return first[int64_t{column} * rows + row]; }
  void set(int row, int column, T value) const { first[int64_t{column} * rows + row] = value; }

  static T conjugate(T x) { return tiny::conjugate(x); }
  static Real size_of(T x) { return std::abs(x); }
  static int exponent_of(Real size) {
    return size > 0 && std::isfinite(size) ? std::ilogb(size) + 1 : 0;
  }
  static T shifted(T x, int exponent) {
    if constexpr (detail::ComplexNumber<T>) {
      return {std::ldexp(x.real(), exponent), std::ldexp(x.imag(), exponent)};
    } else {
      return std::ldexp(x, exponent);
    }
  }

  T* first;
  int rows;
};

template <class T>
determinant::Factors<Entries<T>> factors_of(const Batch<T>& a, const int32_t* pivots,
                                            int64_t matrix) {
  return {{a[matrix], static_cast<int>(a.rows)}, pivots + matrix * a.rows};
}

void determinants(const Tensor& result, const Tensor& factors, const Tensor& pivots) {
  switch_lapack(factors.dtype(), [&]<class T>() {
    const Batch<T> a(factors);
    const int32_t* const swaps = pivots.data_ptr<int32_t>();
    T* const out = result.data_ptr<T>();
    parallel_for(a.count, grain_for(static_cast<double>(a.rows)), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) out[i] = factors_of(a, swaps, i).determinant();
    });
  });
}

void cofactors_from_inverse(const Tensor& cofactors, const Tensor& factors, const Tensor& pivots,
                            const Tensor& determinants) {
  switch_lapack(factors.dtype(), [&]<class T>() {
    const Batch<T> a(factors);
    const int32_t* const swaps = pivots.data_ptr<int32_t>();
    const T* const products = determinants.data_ptr<T>();
    T* const out = cofactors.data_ptr<T>();
    const int side = static_cast<int>(a.rows);
    const auto scale_columns = [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const Entries<T> column{out + i * side, side};
        factors_of(a, swaps, i / side)
            .scale_inverse(column, static_cast<int>(i % side), products[i / side],
                           std::numeric_limits<typename Entries<T>::Real>::min());
      }
    };
    parallel_for(a.count * side, grain_for(static_cast<double>(a.size())), scale_columns);
  });
}

}  // namespace

void install_determinant() {
  kernels::determinants.set(DeviceType::cpu, determinants);
  kernels::cofactors_from_inverse.set(DeviceType::cpu, cofactors_from_inverse);
}

}  // namespace retape::cpu_backend
