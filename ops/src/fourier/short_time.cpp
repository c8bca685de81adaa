#include <algorithm>

#include "composition.h"
#include "families.h"
#include "retape/core/limits.h"
#include "retape/ops/check_values.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

/// What stft and istft both make of their arguments.
struct Framing {
  Framing(const char* op, const Tensor& input, int64_t n_fft, std::optional<int64_t> hop_length,
          std::optional<int64_t> win_length, const Tensor& given)
      : hop(hop_length.value_or(n_fft / 4)), width(win_length.value_or(n_fft)), window(given) {
    RETAPE_CHECK(n_fft > 0 && n_fft <= detail::max_numel, ValueError,
                 "{}: n_fft must be from 1 to 2^48, got {}", op, n_fft);
    RETAPE_CHECK(hop > 0, ValueError, "{}: hop_length must be positive, got {}", op, hop);
    RETAPE_CHECK(width > 0 && width <= n_fft, ValueError,
                 "{}: win_length must be from 1 to n_fft, which is {}; got {}", op, n_fft, width);
    RETAPE_CHECK(!given.defined() || given.shape() == Shape(width), ShapeError,
                 "{}: expected a window of shape ({},), which is win_length; got {}", op, width,
                 given.shape());
    RETAPE_CHECK(!given.defined() || given.device() == input.device(), DeviceError,
                 "{}: the input is on {} and the window on {}; move one of them with to()", op,
                 input.device(), given.device());
    margins = {(n_fft - width) / 2, (n_fft - width + 1) / 2};
  }

  /// The window in the middle of a frame of zeros.
  Tensor framed_window(const Tensor& input) const {
    return pad(window.defined() ? window : ones(width, {to_real(input.dtype()), input.device()}),
               margins);
  }

  int64_t hop;
  int64_t width;
  Tensor window;
  Shape margins;
};

Tensor short_time_spectra(const Tensor& input, const Tensor& window, int64_t n_fft,
                          const StftOptions& options) {
  RETAPE_CHECK(is_inexact(input.dtype()), DTypeError,
               "stft: expected floating-point or complex numbers, got {}", input.dtype());
  RETAPE_CHECK(input.dim() == 1 || input.dim() == 2, ShapeError,
               "stft: expected a signal or a batch of them, got shape {}", input.shape());
  const Framing framing("stft", input, n_fft, options.hop_length, options.win_length, window);
  const bool is_complex = input.is_complex() || (window.defined() && window.is_complex());
  const bool onesided = options.onesided.value_or(!is_complex);
  RETAPE_CHECK(!onesided || !is_complex, ValueError,
               "stft: a complex signal or window has no one-sided spectrum");
  RETAPE_CHECK(options.return_complex || is_complex, ValueError,
               "stft: a real signal needs return_complex; say true for complex numbers, or false "
               "for pairs of real ones");
  RETAPE_CHECK(!options.align_to_window || !options.center, ValueError,
               "stft: align_to_window may be given only if center is false");
  const int64_t margin = options.center ? n_fft / 2 : 0;
  const int64_t length = input.size(-1);
  RETAPE_CHECK(n_fft <= length + 2 * margin, ShapeError,
               "stft: a signal of {} samples is too short for an n_fft of {}", length, n_fft);
  RETAPE_CHECK(margin == 0 || margin < length || options.pad_mode != PadMode::reflect, ShapeError,
               "stft: a signal of {} samples is too short to reflect {} of them; choose another "
               "pad_mode",
               length, margin);

  Tensor signal = input;
  if (options.center) {
    signal = pad(input.unsqueeze(-2), {margin, margin}, {options.pad_mode}).squeeze(-2);
  } else if (options.align_to_window.value_or(false)) {
    signal = pad(input, framing.margins);
  }
  Tensor frames = signal.unfold(-1, n_fft, framing.hop);
  if (window.defined() || framing.width < n_fft) frames = frames * framing.framed_window(input);
  const fft::FftOptions scaling = {.norm =
                                       options.normalized ? fft::Norm::ortho : fft::Norm::backward};
  const Tensor spectra = (onesided ? fft::rfft : fft::fft)(frames, scaling).mT();
  return options.return_complex.value_or(true) ? spectra : spectra.view_as_real();
}

/// Adds each frame of (..., frames, samples) to its place in a signal.
Tensor overlap_added(const Tensor& frames, const Tensor& places, int64_t length) {
  Shape shape = frames.shape().sublist(0, frames.dim() - 1);
  shape.back() = length;
  return zeros(shape, frames.options()).index_add(-1, places, frames.flatten(-2));
}

Tensor short_time_signal(const Tensor& input, const Tensor& given, int64_t n_fft,
                         const IstftOptions& options) {
  RETAPE_CHECK(input.is_complex(), DTypeError,
               "istft: expected the complex result of stft, got {}; see view_as_complex",
               input.dtype());
  RETAPE_CHECK((input.dim() == 2 || input.dim() == 3) && input.size(-1) > 0, ShapeError,
               "istft: expected (frequencies, frames) with a frame, or a batch of those; got {}",
               input.shape());
  const Framing framing("istft", input, n_fft, options.hop_length, options.win_length, given);
  RETAPE_CHECK(framing.hop <= framing.width, ValueError,
               "istft: a hop_length of {} leaves gaps between windows of {}", framing.hop,
               framing.width);
  const bool onesided = options.onesided.value_or(input.size(-2) != n_fft);
  const int64_t frequencies = onesided ? n_fft / 2 + 1 : n_fft;
  RETAPE_CHECK(input.size(-2) == frequencies, ShapeError,
               "istft: expected {} frequencies for an n_fft of {}, got shape {}", frequencies,
               n_fft, input.shape());
  RETAPE_CHECK(!options.return_complex || !onesided, ValueError,
               "istft: a one-sided spectrum has no complex signal");
  RETAPE_CHECK(options.return_complex || !given.defined() || !given.is_complex(), DTypeError,
               "istft: a complex window needs return_complex");

  const int64_t count = input.size(-1);
  const int64_t covered = n_fft + framing.hop * (count - 1);
  const int64_t start = options.center ? n_fft / 2 : 0;
  const int64_t length = options.length.value_or(covered - 2 * start);
  RETAPE_CHECK(length > 0 && length <= detail::max_numel, ValueError,
               "istft: the signal's length must be from 1 to 2^48, got {}", length);
  const int64_t kept = std::min(length, covered - start);

  const fft::FftOptions scaling = {
      .n = n_fft, .norm = options.normalized ? fft::Norm::ortho : fft::Norm::backward};
  const Tensor frames = (options.return_complex ? fft::ifft : fft::irfft)(input.mT(), scaling);
  const Tensor window = framing.framed_window(input);
  const Tensor places =
      arange(covered, {.device = input.device()}).unfold(0, n_fft, framing.hop).flatten();
  const Tensor weights =
      overlap_added(window.square().expand({count, n_fft}), places, covered).narrow(0, start, kept);
  detail::check_values(weights.abs().lt(1e-11).logical_not(),
                       "istft: the windows add up to zero at some sample, which is therefore lost");
  const Tensor sums = overlap_added(frames * window, places, covered).narrow(-1, start, kept);
  return kept == length ? sums / weights : pad(sums / weights, {0, length - kept});
}

/// The window is an input, and so no part of what a recorded call keeps.
template <class Options>
Options without_window(Options options) {
  options.window = Tensor();
  return options;
}

}  // namespace

Tensor stft(const Tensor& input, int64_t n_fft, const StftOptions& options) {
  const auto body = [n_fft, rest = without_window(options)](const Tensor& x, const Tensor& window) {
    return short_time_spectra(x, window, n_fft, rest);
  };
  return detail::composed<"stft">(body, input, options.window);
}

Tensor istft(const Tensor& input, int64_t n_fft, const IstftOptions& options) {
  const auto body = [n_fft, rest = without_window(options)](const Tensor& x, const Tensor& window) {
    return short_time_signal(x, window, n_fft, rest);
  };
  return detail::composed<"istft">(body, input, options.window);
}

void detail::register_fourier_short_time_ops() {
  OpFamily("fourier").add_composites({"stft", "istft"});
}

}  // namespace retape
