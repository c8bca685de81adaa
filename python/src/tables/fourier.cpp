#include "retape/ops/fft.h"
#include "table.h"

namespace retape::python {

template <>
inline constexpr const char* as_parameter<std::optional<Shape>> = as_parameter<MaybeDims>;

namespace {

using MaybeList = const std::optional<Shape>&;

fft::Norm fourier_norm(MaybeText norm) {
  return static_cast<fft::Norm>(
      position_of("fft: norm", norm.value_or("backward"), {"backward", "forward", "ortho"}));
}

template <auto transform>
void bind_along_dim(const Table& table, std::string_view name) {
  table.function(fmt::format("{}(input, n=None, dim=-1, norm=None)", name),
                 [](In x, MaybeInt n, int64_t dim, MaybeText norm) {
                   return transform(x, {n, dim, fourier_norm(norm)});
                 });
}

/// In C++ an empty list stands for the default, which is not what it means in PyTorch.
Shape unless_default(std::string_view parameter, MaybeList list) {
  RETAPE_CHECK(!list || !list->empty(), ValueError,
               "fft: {} cannot be empty; leave it out for the default", parameter);
  return list.value_or(Shape());
}

fft::FftnOptions fourier_dims(MaybeList s, MaybeList dim, MaybeText norm) {
  return {unless_default("s", s), unless_default("dim", dim), fourier_norm(norm)};
}

template <auto transform>
void bind_along_dims(const Table& table, std::string_view name) {
  table.function(fmt::format("{}(input, s=None, dim={}, norm=None)", name,
                             name.ends_with('2') ? "(-2,-1)" : "None"),
                 [](In x, MaybeList s, MaybeList dim, MaybeText norm) {
                   return transform(x, fourier_dims(s, dim, norm));
                 });
}

void add_fourier_transforms(const Table& table) {
  bind_along_dim<fft::fft>(table, "fft");
  bind_along_dim<fft::ifft>(table, "ifft");
  bind_along_dim<fft::rfft>(table, "rfft");
  bind_along_dim<fft::irfft>(table, "irfft");
  bind_along_dim<fft::hfft>(table, "hfft");
  bind_along_dim<fft::ihfft>(table, "ihfft");
  bind_along_dims<fft::fft2>(table, "fft2");
  bind_along_dims<fft::ifft2>(table, "ifft2");
  bind_along_dims<fft::rfft2>(table, "rfft2");
  bind_along_dims<fft::irfft2>(table, "irfft2");
  bind_along_dims<fft::fftn>(table, "fftn");
  bind_along_dims<fft::ifftn>(table, "ifftn");
  bind_along_dims<fft::rfftn>(table, "rfftn");
  bind_along_dims<fft::irfftn>(table, "irfftn");
  table.function("fftshift(input, dim=None)",
                 [](In x, MaybeList dim) { return fft::fftshift(x, unless_default("dim", dim)); });
  table.function("ifftshift(input, dim=None)",
                 [](In x, MaybeList dim) { return fft::ifftshift(x, unless_default("dim", dim)); });
  table.function("fftfreq(n, d=1.0, *, dtype, device, requires_grad)", long_running(fft::fftfreq));
  table.function("rfftfreq(n, d=1.0, *, dtype, device, requires_grad)",
                 long_running(fft::rfftfreq));
}

void add_short_time_transforms(const Table& table) {
  table.both(
      "stft(input, n_fft, hop_length=None, win_length=None, window=None, center=True, "
      "pad_mode='reflect', normalized=False, onesided=None, return_complex=None, "
      "align_to_window=None)",
      [](In x, int64_t n_fft, MaybeInt hop, MaybeInt width, const MaybeTensor& window, bool center,
         std::string_view pad_mode, bool normalized, MaybeBool onesided, MaybeBool return_complex,
         MaybeBool align) {
        const auto mode = static_cast<PadMode>(position_of(
            "stft: pad_mode", pad_mode, {"constant", "reflect", "replicate", "circular"}));
        return stft(
            x, n_fft,
            {hop, width, window, center, mode, normalized, onesided, return_complex, align});
      });
  table.both(
      "istft(input, n_fft, hop_length=None, win_length=None, window=None, center=True, "
      "normalized=False, onesided=None, length=None, return_complex=False)",
      [](In x, int64_t n_fft, MaybeInt hop, MaybeInt width, const MaybeTensor& window, bool center,
         bool normalized, MaybeBool onesided, MaybeInt length, bool return_complex) {
        return istft(x, n_fft,
                     {hop, width, window, center, normalized, onesided, length, return_complex});
      });
  table.function("hann_window(window_length, periodic=True, *, dtype, device, requires_grad)",
                 long_running(hann_window));
  table.function(
      "hamming_window(window_length, periodic=True, alpha=0.54, beta=0.46, *, dtype, device, "
      "requires_grad)",
      long_running(hamming_window));
}

}  // namespace

void bind_fourier(const Table& table) {
  add_fourier_transforms(table.submodule("_fft"));
  add_short_time_transforms(table);
  table.function("polar(abs, angle)", polar);
}

}  // namespace retape::python
