#pragma once

#include "retape/core/make.h"
#include "retape/core/tensor.h"
#include "retape/kernels/direct.h"

// Helpers for kernels that accept 16-bit floats but whose loops need float32. Any tensor here may
// be undefined.

namespace retape::cpu_backend {

inline bool is_narrow(const Tensor& x) { return x.defined() && x.element_size() == 2; }

/// Both return `x` itself unless it has 16 bits. Then `wide_input` returns a float32 copy, and
/// `wide_result` an uninitialised float32 tensor to write to.
inline Tensor wide_input(const Tensor& x) {
  return is_narrow(x) ? kernels::direct::converted(x, float32) : x;
}
inline Tensor wide_result(const Tensor& x) {
  return is_narrow(x) ? detail::make_like(x, float32) : x;
}

/// Copies a temporary from `wide_result` back into `x`, if one was needed.
inline void write_back(const Tensor& x, const Tensor& written) {
  if (is_narrow(x)) kernels::direct::copy(x, written);
}

template <class T>
T* data_or_null(const Tensor& x) {
  return x.defined() ? x.data_ptr<T>() : nullptr;
}

}  // namespace retape::cpu_backend
