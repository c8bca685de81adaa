#include "retape/kernels/distances.h"

#include "kernels/distance_arguments.h"
#include "launch.h"

namespace retape::cuda_backend {
namespace {

using kernels::Metric;

/// `result` ends in the two dims that the blocks tile.
void launch_over_pairs(const char* kernel, const Tensor& result, const Tensor& grad,
                       const Tensor& distances, const Tensor& a, const Tensor& b, Metric metric) {
  const auto matrices = [](const Tensor& x) -> gpu::GemmArguments::Matrices {
    if (!x.defined()) return {};
    return {x.data_ptr(), x.stride(0), x.stride(1), x.stride(2)};
  };
  const int64_t pieces = grad.defined() ? result.size(0) : 1;
  constexpr int64_t tile = gpu::DistanceArguments::tile;
  const int64_t tiles =
      pieces * a.size(0) * ceil_div(result.size(-2), tile) * ceil_div(result.size(-1), tile);
  const OnDevice on(result);
  launch(on,
         {"distances.h", kernel, a.dtype(),
          metric == Metric::euclidean_by_products ? Metric::euclidean : metric},
         {dim3(grid_size(on, tiles)), dim3(gpu::max_threads)},
         gpu::DistanceArguments{.result = result.data_ptr(),
                                .a = matrices(a),
                                .b = matrices(b),
                                .grad = matrices(grad),
                                .distances = matrices(distances),
                                .pieces = pieces,
                                .batch = a.size(0),
                                .rows = a.size(1),
                                .columns = b.size(1),
                                .width = a.size(2)});
}

void distances(const Tensor& result, const Tensor& a, const Tensor& b, Metric metric) {
  launch_over_pairs("Distances", result, {}, {}, a, b, metric);
}

void distances_backward(const Tensor& a_grads, const Tensor& grad, const Tensor& distances,
                        const Tensor& a, const Tensor& b, Metric metric) {
  launch_over_pairs("DistancesBackward", a_grads, grad, distances, a, b, metric);
}

}  // namespace

void install_distances() {
  kernels::distances.set(DeviceType::cuda, distances);
  kernels::distances_backward.set(DeviceType::cuda, distances_backward);
}

}  // namespace retape::cuda_backend
