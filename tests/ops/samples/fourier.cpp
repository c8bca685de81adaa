#include "ops/samples/entry.h"
#include "retape/ops/fft.h"

namespace retape::testing {
namespace {

fft::FftOptions along_any_dim(Arguments& any) {
  return {any.optional(4), any.integer(1), any.choice(fft::Norm::ortho)};
}

fft::FftnOptions along_any_dims(Arguments& any) {
  return {any.list({4, -1}), any.list({0, 2}), any.choice(fft::Norm::ortho)};
}

}  // namespace

OP(fft) {
  SAMPLE((complexes({2, 3})), fft::fft(a));
  SAMPLE((reals({2, 3, 2})), fft::fft(wide(a), along_any_dim(any)));
  SAMPLE((complexes({5, 2})), fft::fft(a, {.n = 3, .dim = 0, .norm = fft::Norm::forward}));
  SAMPLE((complexes({0, 3})), fft::fft(a));
}
OP(ifft) {
  SAMPLE((complexes({2, 3, 2})), fft::ifft(a, along_any_dim(any)));
  SAMPLE((reals({5})), fft::ifft(wide(a), {.norm = fft::Norm::ortho}));
}
OP(rfft) {
  SAMPLE((reals({2, 3, 2})), fft::rfft(wide(a), along_any_dim(any)));
  SAMPLE((reals({2, 5})), fft::rfft(wide(a), {.norm = fft::Norm::forward}));
  SAMPLE((reals({2})), fft::rfft(wide(a)));
  SAMPLE((reals({3})), fft::rfft(wide(a), {.n = 1}));
}
OP(irfft) {
  SAMPLE((complexes({2, 2, 2})), fft::irfft(a, along_any_dim(any)));
  SAMPLE((complexes({2, 4})), fft::irfft(a));
  SAMPLE((complexes({4})), fft::irfft(a, {.n = 5, .norm = fft::Norm::ortho}));
  SAMPLE((reals({3})), fft::irfft(wide(a)));
}
OP(hfft) { SAMPLE((complexes({2, 3})), fft::hfft(a, along_any_dim(any))); }
OP(ihfft) { SAMPLE((reals({2, 3})), fft::ihfft(wide(a), along_any_dim(any))); }

OP(fftn) {
  SAMPLE((complexes({3, 1, 2})), fft::fftn(a, along_any_dims(any)));
  SAMPLE((reals({})), fft::fftn(wide(a)));
}
OP(ifftn) { SAMPLE((complexes({2, 1, 3})), fft::ifftn(a, {.s = any.list({2, 2})})); }
OP(rfftn) { SAMPLE((reals({3, 1, 3})), fft::rfftn(wide(a), along_any_dims(any))); }
OP(irfftn) { SAMPLE((complexes({2, 1, 3})), fft::irfftn(a, along_any_dims(any))); }
OP(fft2) { SAMPLE((complexes({2, 3})), fft::fft2(a)); }
OP(ifft2) { SAMPLE((complexes({2, 1, 2})), fft::ifft2(a, along_any_dims(any))); }
OP(rfft2) { SAMPLE((reals({3, 4})), fft::rfft2(wide(a))); }
OP(irfft2) { SAMPLE((complexes({2, 3})), fft::irfft2(a, {.s = any.list({2, 5})})); }

OP(fftshift) {
  SAMPLE((reals({3, 4})), fft::fftshift(a));
  SAMPLE((reals({2, 5})), fft::fftshift(a, any.list({-1})));
}
OP(ifftshift) { SAMPLE((reals({3, 5})), fft::ifftshift(a, any.list({0, 1}))); }
OP(fftfreq) { SAMPLE((), fft::fftfreq(any.integer(5), any.real(0.5), any.options())); }
OP(rfftfreq) { SAMPLE((), fft::rfftfreq(any.integer(5), any.real(0.5), any.options())); }
OP(hann_window) { SAMPLE((), hann_window(any.integer(6), any.flag(), any.options())); }
OP(hamming_window) {
  SAMPLE((),
         hamming_window(any.integer(6), !any.flag(), any.real(0.6), any.real(0.4), any.options()));
}
OP(polar) { SAMPLE((reals({2, 3}), reals({3})), polar(wide(a), wide(b))); }

OP(stft) {
  SAMPLE((reals({2, 5}), positive({3})), stft(wide(a), any.integer(4),
                                              {.hop_length = any.optional(2),
                                               .win_length = any.size(3),
                                               .window = wide(b),
                                               .center = !any.flag(),
                                               .pad_mode = any.choice(PadMode::circular),
                                               .normalized = any.flag()}));
  SAMPLE((reals({6})), stft(wide(a), any.integer(4), {.hop_length = 3, .return_complex = false}));
  SAMPLE((complexes({5})),
         stft(a, any.integer(4), {.win_length = 2, .center = false, .align_to_window = true}));
}
OP(istft) {
  SAMPLE((complexes({2, 3, 2}), positive({4})), istft(a, any.integer(4),
                                                      {.hop_length = any.optional(2),
                                                       .window = wide(b),
                                                       .center = !any.flag(),
                                                       .normalized = any.flag(),
                                                       .length = any.optional(5)}));
  SAMPLE((complexes({3, 2})),
         istft(a, any.size(3), {.hop_length = 2, .center = false, .return_complex = true}));
}

}  // namespace retape::testing
