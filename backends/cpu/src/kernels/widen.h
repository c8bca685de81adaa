#pragma once

#include "retape/core/make.h"
#include "retape/core/tensor.h"
#include "retape/kernels/direct.h"

// For kernels that take 16-bit floats, and whose loops do not. Any tensor here may be absent.

namespace retape::cpu_backend {

inline bool is_narrow(const Tensor& x) { return x.defined() && x.element_size() == 2; }

/// The tensor itself, or in place of 16-bit floats a float32 copy to read, or room to write.
inline Tensor wide_input(const Tensor& x) {
  return is_narrow(x) ? kernels::direct::converted(x, float32) : x;
}
inline Tensor wide_result(const Tensor& x) {
  return is_narrow(x) ? detail::make_like(x, float32) : x;
}

/// Completes `wide_result`.
inline void write_back(const Tensor& x, const Tensor& written) {
  if (is_narrow(x)) kernels::direct::copy(x, written);
}

template <class T>
T* data_or_null(const Tensor& x) {
  return x.defined() ? x.data_ptr<T>() : nullptr;
}

}  // namespace retape::cpu_backend
