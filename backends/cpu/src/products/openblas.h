#pragma once

#include <cblas.h>

#include "retape/core/fork.h"
#include "team.h"

namespace retape::cpu_backend::blas {

struct Routines {
  decltype(&cblas_sgemm) sgemm;
  decltype(&cblas_dgemm) dgemm;
  decltype(&cblas_cgemm) cgemm;
  decltype(&cblas_zgemm) zgemm;
  decltype(&openblas_get_config) config;
  void* (*take_buffer)(int);
  void (*give_buffer)(void*);
};

/// Leave to call OpenBLAS until the end of the scope, on this thread alone. Throws
/// DeviceError if it is missing, and OutOfMemory if its buffers would not fit.
class OpenBlas {
 public:
  OpenBlas();
  OpenBlas(const OpenBlas&) = delete;
  OpenBlas& operator=(const OpenBlas&) = delete;
  ~OpenBlas();

  const Routines* operator->() const;

 private:
  detail::ForkDelay delay_;
  TeamSize alone_{1};
};

}  // namespace retape::cpu_backend::blas
