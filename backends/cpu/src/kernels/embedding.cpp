#include "retape/kernels/embedding.h"

#include "isa.h"
#include "kernels/walk.h"
#include "retape/core/threads.h"

namespace retape::cpu_backend {
namespace {

// A thread owns a range of the weight's rows, so each is summed in the order of the indices.
void embedding_backward(const Tensor& weight_grad, const Tensor& grad, const Tensor& indices) {
  const int64_t rows = weight_grad.size(0);
  const int64_t width = weight_grad.size(1);
  const int64_t count = indices.numel();
  const int64_t* index = indices.data_ptr<int64_t>();
  const int64_t grain = 1 + rows * parallel_grain / grad.numel();
  switch_float(grad.dtype(), [&]<class T>() {
    T* sums = weight_grad.data_ptr<T>();
    const T* terms = grad.data_ptr<T>();
    parallel_for(rows, grain, [&](int64_t begin, int64_t end) {
      for (int64_t i = 0; i < count; ++i) {
        if (index[i] < begin || index[i] >= end) continue;
        T* sum = sums + index[i] * width;
        const T* term = terms + i * width;
#pragma omp simd
        for (int64_t k = 0; k < width; ++k) sum[k] += term[k];
      }
    });
  });
}

}  // namespace

void install_embedding() { kernels::embedding_backward.set(DeviceType::cpu, embedding_backward); }

}  // namespace retape::cpu_backend
