// cuFFT's batches of contiguous transforms along one dim, summed term by term in double precision.
// Nothing of the real library runs, since its plans need a card. Invented here: the size of the
// working memory, and the rounding errors in imaginary parts that should be zero.

#include <map>
#include <numbers>

#include "library.h"
#include "streams.h"

#pragma GCC visibility push(default)
#include <cufftXt.h>
#pragma GCC visibility pop

namespace simulator {
namespace {

struct FftPlan {
  int card = current_card();
  bool allocates = true;
  int64_t length = 0;  ///< zero until the plan is made
  int64_t count = 0;
  bool is_double = false;
  bool from_real = false;
  bool to_real = false;
  cudaStream_t stream = nullptr;
  void* work = nullptr;

  size_t work_bytes() const { return length % 4 == 0 ? 0 : 24 * length * count; }
};

std::map<cufftHandle, FftPlan>& fft_plans() {
  static auto* const plans = new std::map<cufftHandle, FftPlan>;
  return *plans;
}

cufftResult with_fft_plan(cufftHandle handle, const auto& body) {
  return library_call<CUFFT_EXEC_FAILED>([&] {
    const auto found = fft_plans().find(handle);
    insist(found != fft_plans().end(), CUFFT_INVALID_PLAN);
    if (found->second.card != current_card()) die("a plan of cuFFT is not this card's");
    body(found->second);
  });
}

using Terms = std::vector<std::complex<double>>;

/// The whole signal or spectrum that a row stands for.
template <class T>
Terms whole_row(const FftPlan& plan, const T* row) {
  const int64_t n = plan.length;
  Terms terms(n);
  for (int64_t k = 0; k < n; ++k) {
    if (plan.from_real) {
      terms[k] = row[k];
    } else if (plan.to_real && k > n / 2) {
      terms[k] = std::conj(terms[n - k]);
    } else {
      terms[k] = {row[2 * k], row[2 * k + 1]};
      if (plan.to_real && 2 * k % n == 0 && terms[k].imag() != 0) {
        die("cuFFT was given a spectrum that is not Hermitian");
      }
    }
  }
  return terms;
}

template <class T>
void run_fft(const FftPlan& plan, const Access& access, void* input, void* output, int direction) {
  const int64_t n = plan.length;
  const int64_t half = n / 2 + 1;
  const int64_t in_width = plan.from_real ? n : 2 * (plan.to_real ? half : n);
  const std::vector<T> rows = access.read<T>(input, {{plan.count * in_width}, {1}});
  access.scribble(plan.work, plan.work_bytes());
  if (plan.to_real) access.scribble(input, rows.size() * sizeof(T));

  Terms roots(n);
  for (int64_t k = 0; k < n; ++k)
    roots[k] = std::polar(1.0, direction * 2 * std::numbers::pi * k / n);
  std::vector<T> results;
  for (int64_t row = 0; row < plan.count; ++row) {
    const Terms terms = whole_row(plan, &rows[row * in_width]);
    for (int64_t k = 0; k < (plan.from_real ? half : n); ++k) {
      std::complex<double> sum = 0;
      for (int64_t j = 0; j < n; ++j) sum += terms[j] * roots[j * k % n];
      results.push_back(sum.real());
      if (!plan.to_real) results.push_back(plan.from_real && k == 0 ? 1e-30 : sum.imag());
    }
  }
  access.write<T>(output, {{std::ssize(results)}, {1}}, results);
}

}  // namespace
}  // namespace simulator

using simulator::FftPlan;
using simulator::insist;
using simulator::with_fft_plan;

cufftResult cufftCreate(cufftHandle* handle) {
  return simulator::library_call<CUFFT_SETUP_FAILED>([&] {
    static cufftHandle last = 0;
    *handle = ++last;
    simulator::fft_plans().try_emplace(last);
  });
}

cufftResult cufftDestroy(cufftHandle handle) {
  return with_fft_plan(handle, [&](const FftPlan& plan) {
    simulator::finish_card(plan.card);
    simulator::fft_plans().erase(handle);
  });
}

cufftResult cufftSetAutoAllocation(cufftHandle handle, int allocates) {
  return with_fft_plan(handle, [&](FftPlan& plan) { plan.allocates = allocates != 0; });
}

cufftResult cufftXtMakePlanMany(cufftHandle handle, int rank, long long* n, long long* inembed,
                                long long /*istride*/, long long /*idist*/, cudaDataType from,
                                long long* onembed, long long /*ostride*/, long long /*odist*/,
                                cudaDataType to, long long count, size_t* work_bytes,
                                cudaDataType computed) {
  return with_fft_plan(handle, [&](FftPlan& plan) {
    if (rank != 1 || inembed || onembed || plan.allocates) {
      simulator::die("cuFFT is simulated only for contiguous rows and the caller's working memory");
    }
    insist(plan.length == 0, CUFFT_INVALID_PLAN);
    insist(*n > 0 && count > 0, CUFFT_INVALID_SIZE);
    plan.is_double = computed == CUDA_C_64F;
    const cudaDataType real = plan.is_double ? CUDA_R_64F : CUDA_R_32F;
    plan.from_real = from == real && to == computed;
    plan.to_real = from == computed && to == real;
    insist(plan.is_double || computed == CUDA_C_32F, CUFFT_INVALID_TYPE);
    insist(plan.from_real || plan.to_real || (from == computed && to == computed),
           CUFFT_INVALID_TYPE);
    plan.length = *n;
    plan.count = count;
    *work_bytes = plan.work_bytes();
  });
}

cufftResult cufftSetStream(cufftHandle handle, cudaStream_t stream) {
  return with_fft_plan(handle, [&](FftPlan& plan) { plan.stream = stream; });
}

cufftResult cufftSetWorkArea(cufftHandle handle, void* work) {
  return with_fft_plan(handle, [&](FftPlan& plan) { plan.work = work; });
}

cufftResult cufftXtExec(cufftHandle handle, void* input, void* output, int direction) {
  return with_fft_plan(handle, [&](const FftPlan& plan) {
    insist(plan.length > 0, CUFFT_INVALID_PLAN);
    insist(plan.work || plan.work_bytes() == 0, CUFFT_NO_WORKSPACE);
    const size_t alignment = plan.is_double ? 16 : 8;
    insist(simulator::is_aligned(input, alignment) && simulator::is_aligned(output, alignment),
           CUFFT_INVALID_VALUE);
    // A real transform has only one direction.
    if (plan.from_real || plan.to_real) direction = plan.to_real ? CUFFT_INVERSE : CUFFT_FORWARD;
    simulator::enqueue(plan.stream, [=, access = simulator::Access{"cuFFT"}] {
      if (!simulator::fft_plans().contains(handle)) simulator::die("cuFFT's plan was destroyed");
      (plan.is_double ? simulator::run_fft<double> : simulator::run_fft<float>)(plan, access, input,
                                                                                output, direction);
    });
  });
}
