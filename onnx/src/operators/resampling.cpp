// Resize has more variants than `interpolate`, so it works out its own taps, one dim at a time.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "import/operator.h"

namespace retape::onnx {
namespace {

enum class Filter : uint8_t { nearest, linear, cubic };
enum class Coordinates : uint8_t {
  half_pixel,
  symmetric,
  pytorch,
  corners,
  asymmetric,
  tf_nearest,
  crop
};
enum class Rounding : uint8_t { half_down, half_up, down, up };
enum class Aspect : uint8_t { stretch, not_larger, not_smaller };

struct ResizedDim {
  int64_t dim;
  double input;
  double output;
  double scale;
  double crop_start = 0;
  double crop_end = 1;
};

class Resize {
 public:
  explicit Resize(Node& n)
      : filter_(n.choice<Filter>("mode", {"nearest", "linear", "cubic"})),
        coordinates_(n.choice<Coordinates>(
            "coordinate_transformation_mode",
            {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
             "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
        rounding_(n.choice<Rounding>("nearest_mode",
                                     {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        aspect_(
            n.choice<Aspect>("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"})),
        antialias_(n.flag("antialias")),
        excludes_outside_(n.flag("exclude_outside")),
        cubic_(n.real("cubic_coeff_a", -0.75)),
        outside_(n.real("extrapolation_value", 0)),
        axes_(n.integers("axes")) {}

  TensorList operator()(Call& c) const {
    const Tensor given = c[0];
    const bool rounds = filter_ != Filter::nearest && !given.is_floating_point();
    Tensor x = filter_ == Filter::nearest
                   ? given
                   : given.to(rounds ? float64 : detail::widened(given.dtype()));
    const std::vector<ResizedDim> dims = dims_of(c, given);
    for (const ResizedDim& d : dims) {
      if (d.scale == 1 && d.output == d.input && d.crop_start == 0 && d.crop_end == 1) continue;
      x = filter_ == Filter::nearest ? nearest(x, d) : filtered(x, d);
    }
    if (coordinates_ == Coordinates::crop) {
      for (const ResizedDim& d : dims) {
        const Tensor at = along(tensor(positions(d), {.device = x.device()}), d.dim, x.dim());
        x = x.masked_fill((at < 0) | (at > d.input - 1), outside_);
      }
    }
    if (rounds && element_size(given.dtype()) == 1) {
      x = given.dtype() == uint8 ? x.clamp(0, UINT8_MAX) : x.clamp(INT8_MIN, INT8_MAX);
    }
    return (rounds ? x.round() : x).to(given.dtype());
  }

 private:
  std::vector<ResizedDim> dims_of(const Call& c, const Tensor& x) const {
    Dims axes = Dims::filled(x.dim(), 0);
    std::iota(axes.begin(), axes.end(), 0);
    if (!axes_.empty()) axes = axes_;
    const auto listed = [&](int64_t i) { return c.has(i) ? c.reals(i) : std::vector<double>(); };
    const std::vector<double> sizes = listed(3);
    const std::vector<double> wanted = sizes.empty() ? listed(2) : sizes;
    const std::vector<double> crop =
        coordinates_ == Coordinates::crop ? c.reals(1) : std::vector<double>();
    const int64_t count = axes.size();
    RETAPE_CHECK(
        count > 0 && std::ssize(wanted) == count && (crop.empty() || std::ssize(crop) == 2 * count),
        ShapeError, "it needs a size or a scale for each of {} axes", count);
    std::vector<ResizedDim> dims;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t dim = checked_axis(axes[i], x.dim());
      RETAPE_CHECK(std::ranges::count(dims, dim, &ResizedDim::dim) == 0, ValueError,
                   "an axis comes twice");
      const auto input = static_cast<double>(x.size(dim));
      // Scales are float32, and 10 times the nearest one to 0.7 must still make 7.
      const double output =
          sizes.empty() ? std::floor(static_cast<float>(input * wanted[i])) : wanted[i];
      dims.push_back({dim, input, output,
                      sizes.empty() ? wanted[i]
                      : input > 0   ? output / input
                                    : 1});
      if (crop.empty()) continue;
      dims.back().crop_start = crop[i];
      dims.back().crop_end = crop[count + i];
    }
    if (!sizes.empty() && aspect_ != Aspect::stretch) {
      const auto [least, most] = std::ranges::minmax(dims, {}, &ResizedDim::scale);
      for (ResizedDim& d : dims) {
        d.scale = (aspect_ == Aspect::not_larger ? least : most).scale;
        d.output = std::floor(d.scale * d.input + 0.5);
      }
    }
    for (const ResizedDim& d : dims) {
      RETAPE_CHECK((d.output >= 1 && d.output <= INT32_MAX && d.input >= 1) ||
                       (d.output == 0 && d.input == 0),
                   ShapeError, "dim {} of shape {} cannot be resized to {}", d.dim, x.shape(),
                   d.output);
      RETAPE_CHECK(std::isfinite(d.crop_start) && std::isfinite(d.crop_end), ValueError,
                   "its roi is not finite");
    }
    return dims;
  }

  /// Where an element of the result lies in the input.
  double position(const ResizedDim& d, double i) const {
    const double centred = (i + 0.5) / d.scale - 0.5;
    switch (coordinates_) {
      case Coordinates::half_pixel: return centred;
      case Coordinates::symmetric: return centred + (d.input - d.output / d.scale) / 2;
      case Coordinates::pytorch: return d.output > 1 ? centred : 0;
      case Coordinates::corners: return d.output > 1 ? i * (d.input - 1) / (d.output - 1) : 0;
      case Coordinates::asymmetric: return i / d.scale;
      case Coordinates::tf_nearest: return centred + 0.5;
      case Coordinates::crop: break;
    }
    const double share = d.output > 1 ? i / (d.output - 1) : 0.5;
    return (d.crop_start + share * (d.crop_end - d.crop_start)) * (d.input - 1);
  }

  std::vector<double> positions(const ResizedDim& d) const {
    std::vector<double> all(static_cast<size_t>(d.output));
    for (size_t i = 0; i < all.size(); ++i) all[i] = position(d, static_cast<double>(i));
    return all;
  }

  static int64_t inside(const ResizedDim& d, double at) {
    return static_cast<int64_t>(std::clamp(at, 0.0, d.input - 1));
  }

  Tensor nearest(const Tensor& x, const ResizedDim& d) const {
    std::vector<int64_t> indices;
    for (const double exact : positions(d)) {
      // A position that is whole but for the rounding of the scale must count as whole.
      const double halves = std::round(2 * exact);
      const double at =
          std::abs(2 * exact - halves) <= 0x1p-23 * std::abs(halves) ? halves / 2 : exact;
      const double rounded[] = {std::ceil(at - 0.5), std::floor(at + 0.5), std::floor(at),
                                std::ceil(at)};
      indices.push_back(inside(d, rounded[static_cast<int>(rounding_)]));
    }
    return x.index_select(d.dim, tensor(indices, {.device = x.device()}));
  }

  double weight_at(double distance) const {
    const double r = std::abs(distance);
    if (filter_ == Filter::linear) return std::max(1 - r, 0.0);
    if (r <= 1) return ((cubic_ + 2) * r - (cubic_ + 3)) * r * r + 1;
    return r < 2 ? cubic_ * (((r - 5) * r + 8) * r - 4) : 0;
  }

  Tensor filtered(const Tensor& x, const ResizedDim& d) const {
    const double shrinkage = antialias_ ? std::min(d.scale, 1.0) : 1;
    const double reach = std::ceil((filter_ == Filter::linear ? 1 : 2) / shrinkage);
    const auto taps = static_cast<int64_t>(d.output > 0 ? 2 * reach : 0);
    std::vector<int64_t> indices;
    std::vector<double> weights;
    for (const double at : positions(d)) {
      for (int64_t k = 0; k < taps; ++k) {
        const double tap = std::floor(at) - reach + 1 + static_cast<double>(k);
        const bool is_excluded = excludes_outside_ && (tap < 0 || tap >= d.input);
        indices.push_back(inside(d, tap));
        weights.push_back(is_excluded ? 0 : weight_at((tap - at) * shrinkage));
      }
      const double total = std::accumulate(weights.end() - taps, weights.end(), 0.0);
      std::for_each(weights.end() - taps, weights.end(),
                    [&](double& w) { w /= total != 0 ? total : 1; });
    }
    const Tensor terms = x.index_select(d.dim, tensor(indices, {.device = x.device()})) *
                         along(tensor(weights, x.options()), d.dim, x.dim());
    return terms.unflatten(d.dim, {static_cast<int64_t>(d.output), taps}).sum(d.dim + 1);
  }

  Filter filter_;
  Coordinates coordinates_;
  Rounding rounding_;
  Aspect aspect_;
  bool antialias_;
  bool excludes_outside_;
  double cubic_;
  double outside_;
  Dims axes_;
};

Kernel grid_sampling(Node& n) {
  // Opset 20 renamed two of the modes.
  const int mode =
      n.choice("mode", {"linear", "nearest", "cubic", "bilinear", "nearest", "bicubic"});
  const GridSampleOptions options = {
      static_cast<GridSampleMode>(mode % 3),
      n.choice<GridSamplePadding>("padding_mode", {"zeros", "border", "reflection"}),
      n.flag("align_corners")};
  return [=](Call& c) { return grid_sample(c[0], c[1], options); };
}

}  // namespace

void add_resampling_operators(Operators& table) {
  table.add("Resize", [](Node& n) -> Kernel { return Resize(n); }, {.on_host = inputs_at(1, 2, 3)});
  table.add("GridSample", grid_sampling);
  table.add("AffineGrid",
            [](Node& n) -> Kernel {
              return [aligned = n.flag("align_corners")](Call& c) {
                return affine_grid(c[0], c.integers(1), {aligned});
              };
            },
            {.on_host = inputs_at(1)});
}

}  // namespace retape::onnx
