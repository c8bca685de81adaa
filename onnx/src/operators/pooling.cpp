#include <algorithm>
#include <cmath>
#include <numeric>

#include "operators/windows.h"

namespace retape::onnx {
namespace {

/// Whether retape's pooling ops take these pads themselves.
bool has_usual_pads(const Windows& w) {
  for (int64_t d = 0; d < w.dims(); ++d) {
    if (w.before[d] != w.after[d] || 2 * w.before[d] > w.kernel[d]) return false;
  }
  return true;
}

/// How far the last window reaches beyond the pads, which may be less than 0.
Shape overhang_of(const Tensor& x, const Windows& w, bool ceil_mode) {
  Shape overhang;
  for (int64_t d = 0; d < w.dims(); ++d) {
    const int64_t room = x.size(2 + d) + w.before[d] + w.after[d] - w.span(d);
    int64_t last_start = (room + (ceil_mode ? w.strides[d] - 1 : 0)) / w.strides[d] * w.strides[d];
    if (ceil_mode && last_start >= x.size(2 + d) + w.before[d]) last_start -= w.strides[d];
    overhang.push_back(room < 0 && !ceil_mode ? 0 : last_start - room);
  }
  return overhang;
}

/// Pads up to where the last window ends.
Tensor with_all_windows(const Tensor& x, const Windows& w, const Shape& overhang,
                        const Scalar& in_pads, const Scalar& beyond) {
  return padded(padded(x, w.before, w.after, in_pads), Shape::filled(w.dims(), 0), overhang,
                beyond);
}

/// Each element's position in the whole tensor, with the spatial dims in either order.
Tensor numbered(const Tensor& x, bool column_major) {
  Dims order = Dims::filled(x.dim(), 0);
  std::iota(order.begin(), order.end(), 0);
  if (column_major) std::reverse(order.begin() + 2, order.end());
  return positions_to(x.numel(), x).view(x.permute(order).shape()).permute(order);
}

Kernel max_pooling(Node& n) {
  return [attributes = WindowAttributes(n), ceil_mode = n.flag("ceil_mode"),
          column_major = n.flag("storage_order")](Call& c) -> TensorList {
    const Tensor given = c[0];
    const Windows w = attributes.on(given);
    const bool is_usual = has_usual_pads(w);
    const Shape overhang = overhang_of(given, w, ceil_mode);
    const auto ready = [&](const Tensor& x, const Scalar& filling) {
      return is_usual ? x : with_all_windows(x, w, overhang, filling, filling);
    };
    const Tensor x = ready(given.is_floating_point() ? given : given.to(float32), -INFINITY);
    const Shape padding = is_usual ? w.before : Shape::filled(w.dims(), 0);
    const auto run = [&](auto pool, auto sizes) {
      return pool(x, sizes(w.kernel),
                  {sizes(w.strides), sizes(padding), sizes(w.dilations), is_usual && ceil_mode});
    };
    if (!c.wants(1))
      return for_dims(w.dims(), run, max_pool1d, max_pool2d, max_pool3d).to(given.dtype());
    const auto [values, indices] = for_dims(w.dims(), run, max_pool1d_with_indices,
                                            max_pool2d_with_indices, max_pool3d_with_indices);
    const Tensor numbers = ready(numbered(given, column_major), -1).flatten(2);
    return {values.to(given.dtype()), numbers.gather(2, indices.flatten(2)).view(values.shape())};
  };
}

Tensor window_sums(Tensor x, const Windows& w) {
  for (int64_t d = 0; d < w.dims(); ++d) {
    x = x.unfold(d - w.dims(), w.span(d), w.strides[d]).slice(-1, {}, {}, w.dilations[d]).sum(-1);
  }
  return x;
}

Kernel average_pooling(Node& n) {
  return [attributes = WindowAttributes(n), ceil_mode = n.flag("ceil_mode"),
          counts_pads = n.flag("count_include_pad")](Call& c) {
    const Tensor x = c[0];
    const Windows w = attributes.on(x);
    if (has_usual_pads(w) && w.dilations == Shape::filled(w.dims(), 1)) {
      const auto run = [&](auto pool, auto sizes) {
        return pool(x, sizes(w.kernel),
                    {sizes(w.strides), sizes(w.before), ceil_mode, counts_pads});
      };
      return for_dims(w.dims(), run, avg_pool1d, avg_pool2d, avg_pool3d);
    }
    const Shape overhang = overhang_of(x, w, ceil_mode);
    const Tensor counted = x.new_ones(x.shape().sublist(2, x.dim()));
    return window_sums(with_all_windows(x, w, overhang, 0, 0), w) /
           window_sums(with_all_windows(counted, w, overhang, counts_pads ? 1 : 0, 0), w);
  };
}

/// A value for each sample and channel, with spatial dims of size 1 as in `x`.
Tensor over_all_positions(const Tensor& values, const Tensor& x) {
  return values.unflatten(2, Shape::filled(x.dim() - 2, 1));
}

}  // namespace

void add_pooling_operators(Operators& table) {
  table.add("MaxPool", max_pooling);
  table.add("AveragePool", average_pooling);
  table.add("GlobalAveragePool", [](Call& c) -> TensorList {
    return over_all_positions(c[0].flatten(2).mean(2, {.keepdim = true}), c[0]);
  });
  table.add("GlobalMaxPool", [](Call& c) -> TensorList {
    return over_all_positions(c[0].flatten(2).amax(2, {.keepdim = true}), c[0]);
  });
}

}  // namespace retape::onnx
