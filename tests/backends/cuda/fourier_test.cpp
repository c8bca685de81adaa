// What the cases of tests/ops/fft_test.cpp do not reach on a card.

#include <fstream>
#include <iterator>
#include <thread>

#include "backends/cuda/on_both.h"
#include "retape/compile.h"

namespace retape::testing {
namespace {

constexpr Tolerance fourier_rounding = {1e-5, 1e-4};

bool has_loaded_cufft() {
  std::ifstream maps("/proc/self/maps");
  return std::string(std::istreambuf_iterator<char>(maps), {}).find("libcufft") !=
         std::string::npos;
}

Tensor filtered(const Tensor& x) {
  return fft::irfft2(fft::rfft2(x).narrow(-1, 0, 3), {.s = {-1, x.size(-1)}});
}

}  // namespace

// It must be the program's first case with a Fourier transform on a card.
TEST_CASE("cuFFT is loaded only when it is needed") {
  const Tensor x = hann_window(4, true, first_card);
  CHECK_SAME(fft::fftshift(x), fft::fftshift(x.cpu()));
  CHECK_FALSE(has_loaded_cufft());
  fft::rfft(x);
  CHECK(has_loaded_cufft());
}

// without_solver_test runs it, on a plugin that lacks the module.
TEST_CASE("a missing cuFFT is explained" * doctest::skip()) {
  CHECK_ERROR(DeviceError, "fft: on a card it needs cuFFT", fft::rfft(ones(4).cuda()));
}

TEST_CASE("Fourier transforms agree with the CPU's") {
  manual_seed(0);
  for (const DType dtype : {complex64, complex128}) {
    for (const int64_t n : {1, 2, 15, 64, 131}) {
      const Tensor x = randn({2, n, 3}, {.dtype = dtype});
      for (const int64_t dim : {0, 1, 2}) {
        INFO(dtype, ", ", n, " along ", dim);
        const fft::FftOptions options = {x.size(dim), dim, fft::Norm::ortho};
        CHECK_ON_BOTH((x), fft::fft(a, options));
        CHECK_ON_BOTH((x), fft::ifft(a, options));
        CHECK_ON_BOTH((x), fft::rfft(a.real(), options));
        CHECK_ON_BOTH((x), fft::irfft(a, options));
      }
    }
  }
}

TEST_CASE("a graph keeps its plans of cuFFT") {
  manual_seed(0);
  const Tensor x = zeros({3, 10}).cuda();
  Tensor y = filtered(x);
  cuda::Graph graph([&] { y = filtered(x); });
  // More plans than the cache holds.
  for (int64_t n = 1; n <= 70; ++n) fft::rfft(x, {.n = n});
  const Tensor values = randn({3, 10});
  x.copy_(values);
  graph.replay();
  CHECK_CLOSE(y, filtered(values), fourier_rounding);
}

TEST_CASE("a compiled function replays Fourier transforms on a card") {
  manual_seed(0);
  const auto compiled = compile(filtered);
  for (int call = 0; call < 5; ++call) {
    const Tensor x = randn({3, 10});
    CHECK_CLOSE(compiled(x.cuda()), filtered(x), fourier_rounding);
  }
}

TEST_CASE("threads on streams of their own share a plan of cuFFT") {
  manual_seed(0);
  const Tensor x = randn({2, 3, 10});
  Tensor results[2];
  const auto work = [&](int i) {
    const cuda::Stream stream;
    const cuda::StreamGuard guard(stream);
    results[i] = filtered(x(i).cuda()).cpu();
  };
  std::thread other(work, 1);
  work(0);
  other.join();
  CHECK_CLOSE(stack({results[0], results[1]}), filtered(x), fourier_rounding);
}

}  // namespace retape::testing
