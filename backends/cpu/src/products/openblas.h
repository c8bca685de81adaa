#pragma once

#include <cblas.h>

#include "retape/core/fork.h"
#include "retape/core/openmp_team.h"
#include "team.h"

namespace retape::cpu_backend::blas {

/// Each in the four dtypes. The complex ones of orgqr and syevd are called ungqr and heevd.
enum class Fortran : uint8_t {
  potrf,
  getrf,
  getrs,
  trsm,
  gemm,
  geqrf,
  orgqr,
  syevd,
  gesdd,
  geev,
  count
};

struct Routines {
  decltype(&cblas_sgemm) sgemm;
  decltype(&cblas_dgemm) dgemm;
  decltype(&cblas_cgemm) cgemm;
  decltype(&cblas_zgemm) zgemm;
  decltype(&openblas_get_config) config;
  void* (*take_buffer)(int);
  void (*give_buffer)(void*);
  /// For s, d, c and z. Null if OpenBLAS was built without LAPACK.
  void* fortran[4][static_cast<int>(Fortran::count)];
};

/// Permits the calling thread, and no other, to call OpenBLAS until the end of the scope. Throws
/// DeviceError if the library is missing, and OutOfMemory if its buffers would not fit.
class OpenBlas {
 public:
  OpenBlas();
  OpenBlas(const OpenBlas&) = delete;
  OpenBlas& operator=(const OpenBlas&) = delete;
  ~OpenBlas();

  const Routines* operator->() const;

  /// Calls one of the routines, without OpenBLAS's own threads.
  template <class Routine, class... Arguments>
  void call(Routine* routine, Arguments... arguments) const {
    detail::run_preserving_team([&] {
      const TeamSize alone(1);
      routine(arguments...);
    });
  }

 private:
  detail::ForkDelay delay_;
};

}  // namespace retape::cpu_backend::blas
