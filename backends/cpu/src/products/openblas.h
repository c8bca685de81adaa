#pragma once

#include <cblas.h>

#include <mutex>

#include "retape/core/fork.h"

namespace retape::cpu_backend::blas {

struct Routines {
  decltype(&cblas_sgemm) sgemm;
  decltype(&cblas_dgemm) dgemm;
  decltype(&cblas_cgemm) cgemm;
  decltype(&cblas_zgemm) zgemm;
  decltype(&openblas_get_config) config;
  decltype(&openblas_get_num_threads) thread_count;
  void* (*take_buffer)(int);
  void (*give_buffer)(void*);
};

/// Leave to call OpenBLAS until the end of the scope, on as many threads as the TeamSize. Throws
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
  std::unique_lock<std::mutex> team_;
};

}  // namespace retape::cpu_backend::blas
