#include "retape/ops/fft.h"

#include <numbers>

#include "support/check.h"

namespace retape::testing {
namespace {

Tensor from_parts(const Nested& real, const Nested& imag) {
  return complex(tensor(real, {float32}), tensor(imag, {float32}));
}

}  // namespace

TEST_CASE("fft and its kin on a short signal") {
  const Tensor x = arange(4);
  const Tensor spectrum = from_parts({6, -2, -2, -2}, {0, 2, 0, -2});
  const Tensor half = spectrum.narrow(0, 0, 3);
  CHECK_CLOSE(fft::fft(x), spectrum);
  CHECK_CLOSE(fft::fft(x, {.norm = fft::Norm::ortho}), spectrum / 2);
  CHECK_CLOSE(fft::fft(x, {.norm = fft::Norm::forward}), spectrum / 4);
  CHECK_CLOSE(fft::ifft(spectrum), x.to(complex64));
  CHECK_CLOSE(fft::rfft(x), half);
  CHECK_CLOSE(fft::irfft(half), x.to(float32));
  CHECK_CLOSE(fft::ihfft(x), half.conj() / 4);
  CHECK_CLOSE(fft::hfft(half.conj() / 4), x.to(float32));
  CHECK_CLOSE(fft::fft(x, {.n = 2}), from_parts({1, -1}, {0, 0}));
  CHECK_CLOSE(fft::fft(x, {.n = 6}), fft::fft(pad(x, {0, 2})));
  CHECK_SAME(fft::rfft(zeros({2, 0}), {.n = 4}), zeros({2, 3}, {complex64}));
  CHECK_SAME(fft::rfft(zeros({0, 4})), zeros({0, 3}, {complex64}));
}

TEST_CASE("the terms that must be real are written as real and read as real") {
  manual_seed(0);
  for (const int64_t n : {1, 2, 8, 9, 131, 262}) {
    CAPTURE(n);
    const Tensor spectrum = fft::rfft(randn({2, n}));
    const Tensor unpaired = spectrum.imag().slice(1, 0, {}, n % 2 == 0 ? n / 2 : n);
    CHECK_SAME(unpaired, zeros_like(unpaired));
    const Tensor signal = fft::irfft(spectrum, {.n = n});
    unpaired.fill_(nan);
    const Tensor before = spectrum.view_as_real().clone();
    CHECK_SAME(fft::irfft(spectrum, {.n = n}), signal);
    CHECK_SAME(spectrum.view_as_real(), before);
  }
}

TEST_CASE("a NaN spoils only its own transform") {
  manual_seed(0);
  for (const int64_t n : {8, 9, 131}) {
    const Tensor x = randn({5, n});
    const Tensor others = tensor({0, 1, 3, 4});
    const Tensor clean = fft::rfft(x).index_select(0, others);
    x(2, 1) = nan;
    CHECK(fft::rfft(x)(2).isnan().all().item<bool>());
    CHECK_SAME(fft::rfft(x).index_select(0, others), clean);
  }
}

TEST_CASE("a transform along several dims is one along each") {
  manual_seed(0);
  const Tensor x = randn({3, 4, 5}, {.dtype = float64});
  CHECK_CLOSE(fft::fft2(x), fft::fft(fft::fft(x), {.dim = 1}));
  CHECK_CLOSE(fft::fftn(x), fft::fft(fft::fft2(x), {.dim = 0}));
  CHECK_CLOSE(fft::fftn(x, {.s = {6, -1}}), fft::fft(fft::fft(x), {.n = 6, .dim = 1}));
  CHECK_CLOSE(fft::rfftn(x, {.dim = {2, 0}}), fft::fft(fft::rfft(x, {.dim = 0})));
  CHECK_CLOSE(fft::irfftn(fft::rfftn(x), {.s = x.shape()}), x);
  CHECK_CLOSE(fft::irfft2(fft::rfft2(x), {.s = {4, 5}}), x);
  CHECK_CLOSE(fft::ifftn(fft::fftn(x)).real(), x);
  CHECK_CLOSE(fft::ifft2(fft::fft2(x)).real(), x);
}

TEST_CASE("a signal may start at any element") {
  const Tensor x = arange(9, {float32});
  CHECK_SAME(fft::rfft(x.slice(0, 1)), fft::rfft(x.slice(0, 1).clone()));
}

TEST_CASE("autocast gives fft single precision") {
  const Tensor x = arange(4, {bfloat16});
  const Autocast scope(x.device(), {.dtype = bfloat16});
  CHECK_SAME(fft::rfft(x), fft::rfft(x.to(float32)));
}

TEST_CASE("frequencies, shifts, windows and polar numbers") {
  CHECK_CLOSE(fft::fftfreq(5, 0.1), tensor({0.0, 2.0, 4.0, -4.0, -2.0}));
  CHECK_SAME(fft::fftfreq(4), tensor({0.0, 0.25, -0.5, -0.25}));
  CHECK_SAME(fft::rfftfreq(4), tensor({0.0, 0.25, 0.5}));
  CHECK_SAME(fft::fftshift(arange(5)), tensor({3, 4, 0, 1, 2}));
  CHECK_SAME(fft::ifftshift(tensor({3, 4, 0, 1, 2})), arange(5));
  CHECK_SAME(fft::fftshift(arange(4).view({2, 2}), 0), tensor({{2, 3}, {0, 1}}));
  CHECK_CLOSE(hann_window(4), tensor({0.0, 0.5, 1.0, 0.5}));
  CHECK_CLOSE(hamming_window(3, false), tensor({0.08, 1.0, 0.08}));
  CHECK_SAME(hann_window(1), ones(1));
  CHECK_SAME(hann_window(0), ones(0));
  CHECK_CLOSE(polar(tensor({2.0, 3.0}), tensor({0.0, std::numbers::pi / 2})),
              from_parts({2, 0}, {0, 3}));
}

TEST_CASE("stft transforms each frame, and istft undoes it") {
  manual_seed(0);
  const Tensor x = randn({2, 50}, {.dtype = float64});
  const Tensor window = hann_window(8, true, x.options());
  const Tensor spectra = stft(x, 8, {.hop_length = 3, .window = window, .center = false});
  CHECK(spectra.shape() == Shape{2, 5, 15});
  CHECK_CLOSE(spectra.select(2, 4), fft::rfft(x.narrow(1, 12, 8) * window));
  CHECK_CLOSE(
      stft(x, 11, {.win_length = 8, .window = window, .center = false, .align_to_window = true})
          .select(2, 21),
      fft::rfft(pad(x.narrow(1, 42, 8) * window, {1, 2})));

  for (const int64_t n_fft : {8, 11}) {
    const Tensor centred = stft(x, n_fft, {.win_length = 8, .window = window, .normalized = true});
    CHECK_CLOSE(istft(centred, n_fft,
                      {.win_length = 8, .window = window, .normalized = true, .length = 50}),
                x);
  }
  const Tensor z = randn(20, {.dtype = complex128});
  CHECK_CLOSE(istft(stft(z, 4), 4, {.return_complex = true}), z);
  CHECK_CLOSE(istft(stft(x, 8, {.center = false}), 8, {.center = false, .length = 53}),
              pad(x, {0, 3}));
}

TEST_CASE("the Fourier functions explain bad arguments") {
  const Tensor x = ones({2, 8});
  CHECK_ERROR(DTypeError, "fft: it is not defined for", fft::fft(x.to(float16)));
  CHECK_ERROR(DTypeError, "rfft2: expected a real tensor", fft::rfft2(x.to(complex64)));
  CHECK_ERROR(IndexError, "ifft: a 0-d tensor", fft::ifft(ones({})));
  CHECK_ERROR(IndexError, "fft2: dim -2 is out of range", fft::fft2(ones(3)));
  CHECK_ERROR(ShapeError, "irfft: the signal's length must be from 1", fft::irfft(ones(1)));
  CHECK_ERROR(ShapeError, "fft: the signal's length must be from 1", fft::fft(x, {.n = 0}));
  CHECK_ERROR(ShapeError, "fftn: s (2, 2) and dim (0", fft::fftn(x, {.s = {2, 2}, .dim = 0}));
  CHECK_ERROR(Error, "fftn: dim", fft::fftn(x, {.dim = {1, -1}}));
  CHECK_ERROR(ValueError, "fftfreq: the length", fft::fftfreq(-1));
  CHECK_ERROR(DTypeError, "hann_window: expected a floating", hann_window(4, true, {int64}));
  CHECK_ERROR(DTypeError, "polar: expected two", polar(x, x.to(float64)));
  CHECK_ERROR(ShapeError, "stft: a signal of 8 samples is too short",
              stft(x, 9, {.center = false}));
  CHECK_ERROR(ShapeError, "stft: expected a window of shape (4,)", stft(x, 4, {.window = ones(3)}));
  CHECK_ERROR(ValueError, "stft: hop_length must be positive", stft(x, 3));
  CHECK_ERROR(ShapeError, "istft: expected 5 frequencies", istft(stft(x, 4), 8));
  CHECK_ERROR(ValueError, "istft: the windows add up to zero",
              istft(stft(x, 4), 4, {.window = hann_window(4), .center = false}));
}

}  // namespace retape::testing
