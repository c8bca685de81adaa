#pragma once

#include <complex>
#include <cstddef>
#include <type_traits>

#include "products/blas.h"
#include "products/openblas.h"
#include "retape/core/dtype.h"

namespace retape::cpu_backend {

using blas::Fortran;

template <class T>
using Real = decltype(std::real(T()));

/// A size as LAPACK takes it.
inline int as_int(int64_t size) {
  RETAPE_CHECK(size <= blas::largest_size, ShapeError, "LAPACK takes sizes up to {}, got {}",
               blas::largest_size, size);
  return static_cast<int>(size);
}

/// Permits the calling thread, and no other, to call LAPACK's routines for T until the end of the
/// scope.
template <class T>
class Lapack {
 public:
  /// Takes Fortran's arguments up to `info`, which it returns. Numbers are given by value.
  template <class... Arguments>
  int operator()(Fortran routine, const Arguments&... arguments) const {
    int info = 0;
    call(routine, arguments..., &info);
    return info;
  }

  template <class... Arguments>
  void call(Fortran routine, const Arguments&... arguments) const {
    constexpr int type = (detail::ComplexNumber<T> ? 2 : 0) + (sizeof(Real<T>) == 8 ? 1 : 0);
    void* const found = library_->fortran[type][static_cast<int>(routine)];
    RETAPE_CHECK(found, DeviceError, "linear algebra needs an OpenBLAS that is built with LAPACK");
    // Fortran expects the length of each character argument after all the others. No routine here
    // has more than four of them.
    constexpr size_t one = 1;
    using Function = void(Address<Arguments>..., size_t, size_t, size_t, size_t);
    library_.call(reinterpret_cast<Function*>(found), address(arguments)..., one, one, one, one);
  }

 private:
  template <class>
  using Address = const void*;

  template <class Argument>
  static const void* address(const Argument& argument) {
    static_assert(!std::is_same_v<Argument, int64_t>, "LAPACK's integers have 32 bits");
    if constexpr (std::is_pointer_v<Argument>) {
      return argument;
    } else {
      return &argument;
    }
  }

  blas::OpenBlas library_;
};

}  // namespace retape::cpu_backend
