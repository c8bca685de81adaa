#pragma once

#include <cstdint>
#include <optional>

#include "retape/core/api.h"
#include "retape/core/tensor.h"
#include "retape/ops/resample.h"

// Fourier transforms of any length, in single or double precision. Integers and bools count as the
// default dtype.

namespace retape {
namespace fft {

/// Which direction divides by the length. With `ortho`, both divide by its square root.
enum class Norm : uint8_t { backward, forward, ortho };

/// For a transform along one dim.
struct FftOptions {
  std::optional<int64_t> n = {};  ///< the signal's length; the input is cut or padded with zeros
  int64_t dim = -1;
  Norm norm = Norm::backward;
};

/// For a transform along several dims.
struct FftnOptions {
  Shape s = {};   ///< the signal's sizes, as `n` gives one; -1 leaves one open
  Dims dim = {};  ///< if empty: the last two for fft2 and its kin, else as many as `s` has, or all
  Norm norm = Norm::backward;
};

/// The discrete Fourier transform.
RETAPE_API Tensor fft(const Tensor& input, const FftOptions& options = {});
/// The inverse of fft.
RETAPE_API Tensor ifft(const Tensor& input, const FftOptions& options = {});
/// The first n / 2 + 1 terms of a real signal's fft. The others are their conjugates.
RETAPE_API Tensor rfft(const Tensor& input, const FftOptions& options = {});
/// The inverse of rfft. Without `n`, the signal's length is taken to be even.
RETAPE_API Tensor irfft(const Tensor& input, const FftOptions& options = {});
/// The real fft of a Hermitian signal, of which the first n / 2 + 1 numbers are given.
RETAPE_API Tensor hfft(const Tensor& input, const FftOptions& options = {});
/// The inverse of hfft.
RETAPE_API Tensor ihfft(const Tensor& input, const FftOptions& options = {});

/// fft along each of several dims.
RETAPE_API Tensor fftn(const Tensor& input, const FftnOptions& options = {});
/// The inverse of fftn.
RETAPE_API Tensor ifftn(const Tensor& input, const FftnOptions& options = {});
/// rfft along the last of the dims, and fft along the others.
RETAPE_API Tensor rfftn(const Tensor& input, const FftnOptions& options = {});
/// The inverse of rfftn.
RETAPE_API Tensor irfftn(const Tensor& input, const FftnOptions& options = {});

/// fftn, by default along the last two dims.
RETAPE_API Tensor fft2(const Tensor& input, const FftnOptions& options = {});
/// The inverse of fft2.
RETAPE_API Tensor ifft2(const Tensor& input, const FftnOptions& options = {});
/// rfftn, by default along the last two dims.
RETAPE_API Tensor rfft2(const Tensor& input, const FftnOptions& options = {});
/// The inverse of rfft2.
RETAPE_API Tensor irfft2(const Tensor& input, const FftnOptions& options = {});

/// Rolls the term of frequency zero to the middle of each dim. No dims means all of them.
RETAPE_API Tensor fftshift(const Tensor& input, const Dims& dims = {});
/// The inverse of fftshift.
RETAPE_API Tensor ifftshift(const Tensor& input, const Dims& dims = {});

/// The frequency of each term of fft, for `n` samples that are `d` apart.
RETAPE_API Tensor fftfreq(int64_t n, double d = 1, const TensorOptions& options = {});
/// The frequency of each term of rfft.
RETAPE_API Tensor rfftfreq(int64_t n, double d = 1, const TensorOptions& options = {});

}  // namespace fft

/// How stft cuts a signal into frames, and what it returns.
struct StftOptions {
  std::optional<int64_t> hop_length = {};  ///< n_fft / 4 if not given
  std::optional<int64_t> win_length = {};  ///< n_fft if not given; a shorter window is centred
  Tensor window = {};                      ///< ones if not given
  bool center = true;                      ///< pads the signal by n_fft / 2 at both ends
  PadMode pad_mode = PadMode::reflect;
  bool normalized = false;            ///< divides by the square root of n_fft
  std::optional<bool> onesided = {};  ///< as rfft; true by default if the frames are real
  /// False gives the parts in a last dim of size 2. Only complex frames may leave it empty.
  std::optional<bool> return_complex = true;
  /// Without `center`, starts the first window with the signal, instead of the first frame.
  std::optional<bool> align_to_window = {};
};

/// The short-time Fourier transform of a signal or a batch: (batch, frequencies, frames).
RETAPE_API Tensor stft(const Tensor& input, int64_t n_fft, const StftOptions& options = {});

/// The first five are those that stft was given.
struct IstftOptions {
  std::optional<int64_t> hop_length = {};
  std::optional<int64_t> win_length = {};
  Tensor window = {};
  bool center = true;
  bool normalized = false;
  std::optional<bool> onesided = {};   ///< true by default unless there are n_fft frequencies
  std::optional<int64_t> length = {};  ///< the signal is cut or padded with zeros to it
  bool return_complex = false;
};

/// The inverse of stft, by least squares. Throws ValueError if the windows leave a sample out.
RETAPE_API Tensor istft(const Tensor& input, int64_t n_fft, const IstftOptions& options = {});

/// A raised cosine from 0 to 1 and back. A periodic one lacks the last sample, as stft needs.
RETAPE_API Tensor hann_window(int64_t window_length, bool periodic = true,
                              const TensorOptions& options = {});
/// Likewise for `alpha - beta * cos`.
RETAPE_API Tensor hamming_window(int64_t window_length, bool periodic = true, double alpha = 0.54,
                                 double beta = 0.46, const TensorOptions& options = {});

/// The complex numbers with these magnitudes and angles, which are both float32 or both float64.
RETAPE_API Tensor polar(const Tensor& abs, const Tensor& angle);

}  // namespace retape
