#include "trusted_geometry.h"

#include <algorithm>

namespace retape::cpu_backend::onednn {
namespace {

/// The largest window and dilation that the sweep test covers. Well beyond it, oneDNN 3 fails to
/// generate code, and then fails for every later problem on the thread too.
constexpr int64_t longest_step = 1 << 14;

/// One spatial dim of a convolution.
struct Axis {
  Axis(const ConvolutionProblem& problem, int64_t dim)
      : input(problem.input.shape()[dim + 2]),
        window(problem.weight.shape()[dim + 2]),
        stride(problem.geometry.stride[dim]),
        padding(problem.geometry.padding[dim]),
        dilation(problem.geometry.dilation[dim]),
        is_depth(dim == 0 && problem.geometry.stride.size() == 3) {}

  // oneDNN 3's time for the input's gradient grows with the product of the strides, so it can take
  // minutes over a few windows that lie far apart.
  bool has_trusted_window() const {
    return std::max(window, dilation) <= longest_step && stride <= std::max<int64_t>(window, 32);
  }

  bool has_trusted_padding() const {
    if (padding == 0) return true;
    // The sweep test tries all windows up to this size. With a larger one, copying the input to pad
    // it costs little compared with the convolution.
    if (window > 7) return false;
    // At a stride of 1, any padding up to that of a causal or a full convolution is trusted.
    if (stride == 1) return padding <= std::min(dilation * (window - 1), longest_step);
    // With a stride, only the geometries that networks commonly use for downsampling are trusted.
    if (dilation > 1 || stride > 4 || padding > window / 2) return false;
    // Some window must lie wholly inside the input. The small windows of a net's last layers need
    // not, except along a volume's depth.
    const int64_t first_inside = (stride - padding % stride) % stride;
    return first_inside + window <= input || (window <= 4 && !is_depth);
  }

  int64_t input;
  int64_t window;
  int64_t stride;
  int64_t padding;
  int64_t dilation;
  bool is_depth;
};

}  // namespace

bool is_trusted(const ConvolutionProblem& problem) {
  for (int64_t dim = 0; dim < problem.geometry.stride.size(); ++dim) {
    const Axis axis(problem, dim);
    if (!axis.has_trusted_window() || !axis.has_trusted_padding()) return false;
  }
  return true;
}

std::optional<kernels::ConvolutionGeometry> trusted_geometry(const ConvolutionProblem& problem) {
  kernels::ConvolutionGeometry geometry = problem.geometry;
  double volume = 1;
  double padded_volume = 1;
  auto reads = static_cast<double>(problem.positions());
  for (int64_t dim = 0; dim < geometry.stride.size(); ++dim) {
    const Axis axis(problem, dim);
    if (!axis.has_trusted_window()) return {};
    if (!axis.has_trusted_padding()) geometry.padding[dim] = 0;
    volume *= static_cast<double>(axis.input);
    padded_volume *= static_cast<double>(axis.input + 2 * (axis.padding - geometry.padding[dim]));
    reads *= static_cast<double>(axis.window);
  }
  // Long strides and dilations can step over nearly all of a wide padding.
  if (padded_volume > 4 * volume + reads) return {};
  return geometry;
}

}  // namespace retape::cpu_backend::onednn
