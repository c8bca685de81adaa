// Each method of the CPU's Fourier transforms, against the sums that define them.

#include <cmath>
#include <numbers>

#include "retape/core/memory.h"
#include "retape/core/threads.h"
#include "support/check.h"

namespace retape::testing {
namespace {

/// Some terms of the transforms of the rows, as a product in double precision.
Tensor summed_terms(const Tensor& rows, const Tensor& terms, double sign) {
  const int64_t n = rows.size(-1);
  const Tensor angles =
      arange(n).outer(terms).remainder(n).to(float64) * (sign * 2 * std::numbers::pi / n);
  return rows.to(complex128).matmul(polar(ones_like(angles), angles));
}

/// The transforms run along dim 1 of (count, n, columns).
void check_transforms(int64_t count, int64_t n, int64_t columns) {
  INFO(count, " by ", n, " by ", columns);
  const Tensor terms = n <= 32 ? arange(n) : cat({tensor({0, 1, n / 2, n - 1}), randint(0, n, 12)});
  const Tensor half = terms[terms <= n / 2];
  // Numbers that single precision holds, so that one reference serves both.
  const Tensor signal = randn({count, n, columns}, {.dtype = complex64}).to(complex128);
  const Tensor forward = summed_terms(signal.mT(), terms, -1).mT();
  const Tensor inverse = summed_terms(signal.mT(), terms, 1).mT();
  const Tensor of_real = summed_terms(signal.real().mT(), half, -1).mT();
  for (const DType dtype : {complex64, complex128}) {
    CAPTURE(dtype);
    const double error = dtype == complex64 ? 3e-6 : 2e-14;
    const Tolerance rounding = {0, error * std::sqrt(n)};
    const Tensor x = signal.to(dtype);
    CHECK_CLOSE(fft::fft(x, {.dim = 1}).index_select(1, terms), forward.to(dtype), rounding);
    CHECK_CLOSE(fft::ifft(x, {.dim = 1, .norm = fft::Norm::forward}).index_select(1, terms),
                inverse.to(dtype), rounding);
    CHECK_CLOSE(fft::ifft(fft::fft(x, {.dim = 1}), {.dim = 1}), x, {0, error});
    const Tensor spectrum = fft::rfft(x.real(), {.dim = 1});
    CHECK_CLOSE(spectrum.index_select(1, half), of_real.to(dtype), rounding);
    CHECK_CLOSE(fft::irfft(spectrum, {.n = n, .dim = 1}), x.real(), {0, error});
  }
}

}  // namespace

TEST_CASE("Fourier transforms of every short length") {
  manual_seed(0);
  for (int64_t n = 1; n <= 40; ++n) {
    check_transforms(19, n, 1);
    check_transforms(2, n, 19);
    check_transforms(2, n, 3);
  }
}

TEST_CASE("Fourier transforms by each method") {
  manual_seed(0);
  // Powers of two, mixed radices, the largest radix, and larger primes alone and as a factor.
  for (const int64_t n : {64, 256, 512, 1000, 1155, 4096, 127, 381, 131, 262, 1009}) {
    check_transforms(1, n, 1);
    check_transforms(17, n, 1);
    check_transforms(1, n, 17);
  }
  for (const int64_t n : {4099, 8192, 9000, 127 * 127}) check_transforms(9, n, 1);
}

TEST_CASE("a Fourier transform has the same bits on any number of threads") {
  manual_seed(0);
  const int before = get_num_threads();
  for (const Shape& shape : {Shape{300, 256, 1}, Shape{3, 512, 41}, Shape{1, 1 << 18, 1}}) {
    const Tensor x = randn(shape);
    const auto transforms = [&](int threads) {
      set_num_threads(threads);
      return cat({fft::fft(x, {.dim = 1}), fft::rfft(x, {.dim = 1})}, 1);
    };
    const Tensor alone = transforms(1);
    CHECK_SAME(transforms(3), alone);
    CHECK_CLOSE(fft::ifft(alone.narrow(1, 0, shape[1]), {.dim = 1}).real(), x, {0, 1e-5});
  }
  set_num_threads(before);
}

TEST_CASE("a Fourier transform has the same bits after its plan was dropped") {
  manual_seed(0);
  const Tensor x = randn({3, 131});
  const Tensor first = fft::rfft(x);
  for (int64_t n = 1; n <= 70; ++n) fft::rfft(x, {.n = n});
  CHECK_SAME(fft::rfft(x), first);
  cpu::empty_cache();
  CHECK_SAME(fft::rfft(x), first);
}

}  // namespace retape::testing
