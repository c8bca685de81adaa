#include "import/operator.h"

namespace retape::onnx {
namespace {

Tensor from_the_start(const Tensor& indices, int64_t size) {
  return where(indices < 0, indices + size, indices).to(int64);
}

Tensor gather_slices(const Tensor& x, int64_t axis, const Tensor& indices) {
  const int64_t dim = checked_axis(axis, x.dim());
  Shape sizes = x.shape().sublist(0, dim);
  sizes.append(indices.shape().begin(), indices.shape().end());
  sizes.append(x.shape().begin() + dim + 1, x.shape().end());
  return x.index_select(dim, from_the_start(indices.flatten(), x.size(dim))).reshape(sizes);
}

Kernel gathering(Node& n) {
  return [axis = n.integer("axis", 0)](Call& c) {
    if (const std::optional<Scalar> index = c.number(1))
      return c[0].select(axis, index->to<int64_t>());
    return gather_slices(c[0], axis, c[1]);
  };
}

Kernel gathering_elements(Node& n) {
  return [axis = n.integer("axis", 0)](Call& c) {
    const Tensor x = c[0];
    return x.gather(axis, from_the_start(c[1], x.size(axis)));
  };
}

/// The picks of GatherND and ScatterND, whose last dim holds the coordinates. They have a dim more
/// than the result, since a 0-d index would be read on the host.
std::vector<Index> coordinates_in(const Tensor& indices, int64_t batch_dims) {
  RETAPE_CHECK(batch_dims >= 0 && batch_dims < indices.dim(), ShapeError,
               "indices of shape {} cannot have {} batch dims", indices.shape(), batch_dims);
  std::vector<Index> picks;
  for (int64_t d = 0; d < batch_dims; ++d) {
    picks.emplace_back(along(positions_to(indices.size(d), indices), 1 + d, indices.dim()));
  }
  for (const Tensor& column : indices.to(int64).unsqueeze(0).unbind(-1)) picks.emplace_back(column);
  return picks;
}

Kernel gathering_by_coordinates(Node& n) {
  return [batch_dims = n.integer("batch_dims", 0)](Call& c) {
    const Tensor x = c[0];
    const Tensor indices = c[1];
    if (indices.size(-1) > 0 || batch_dims > 0)
      return x.index(coordinates_in(indices, batch_dims)).squeeze(0);
    Shape sizes = indices.shape().sublist(0, indices.dim() - 1);
    sizes.append(x.shape().begin(), x.shape().end());
    return x.expand(sizes);
  };
}

/// Null if values replace the old ones.
std::optional<Reduce> reduction_of(Node& n) {
  constexpr std::optional<Reduce> kinds[] = {std::nullopt, Reduce::sum,  Reduce::prod,
                                             Reduce::amax, Reduce::amin, Reduce::mean};
  return kinds[n.choice("reduction", {"none", "add", "mul", "max", "min", "mean"})];
}

Kernel scattering_elements(Node& n) {
  return [axis = n.integer("axis", 0), reduce = reduction_of(n)](Call& c) {
    const Tensor x = c[0];
    const Tensor indices = from_the_start(c[1], x.size(axis));
    if (reduce == Reduce::sum) return x.scatter_add(axis, indices, c[2]);
    return reduce ? x.scatter_reduce(axis, indices, c[2], *reduce) : x.scatter(axis, indices, c[2]);
  };
}

Kernel scattering_by_coordinates(Node& n) {
  return [reduce = reduction_of(n)](Call& c) {
    const Tensor x = c[0];
    const Tensor indices = c[1];
    const int64_t depth = indices.size(-1);
    RETAPE_CHECK(depth <= x.dim(), ShapeError, "shape {} has fewer than {} dims", x.shape(), depth);
    const int64_t rows = size_between(x.shape(), 0, depth);
    const int64_t width = size_between(x.shape(), depth, x.dim());
    const int64_t count = size_between(indices.shape(), 0, indices.dim() - 1);
    // Looking the rows up checks each coordinate against its own dim.
    const Tensor numbers = positions_to(rows, x).view(x.shape().sublist(0, depth));
    const Tensor at =
        (depth > 0 ? numbers.index(coordinates_in(indices, 0)) : numbers.expand(count)).flatten();
    const Tensor table = x.reshape({rows, width});
    const Tensor values = c[2].reshape({count, width});
    if (!reduce) return table.index_copy(0, at, values).view(x.shape());
    return (reduce == Reduce::sum ? table.index_add(0, at, values)
                                  : table.index_reduce(0, at, values, *reduce))
        .view(x.shape());
  };
}

Kernel compressing(Node& n) {
  return [is_flat = !n.has("axis"), axis = n.integer("axis", 0)](Call& c) {
    return (is_flat ? c[0].flatten() : c[0]).index_select(axis, c[1].nonzero().flatten());
  };
}

Kernel top_k(Node& n) {
  n.ignore({"sorted"});
  return [axis = n.integer("axis", -1), largest = n.flag("largest", true)](Call& c) -> TensorList {
    // Of equal elements ONNX wants the first, which only the stable sort promises.
    const Tensor x = c[0];
    const Tensor indices = x.argsort(axis, {.descending = largest}).narrow(axis, 0, c.integer(1));
    return {x.gather(axis, indices), indices};
  };
}

Kernel reversing_sequences(Node& n) {
  return [batch = n.integer("batch_axis", 1), time = n.integer("time_axis", 0)](Call& c) {
    const Tensor x = c[0];
    const Tensor steps = along(positions_to(x.size(time), x), time, x.dim());
    const Tensor lengths = along(c[1], batch, x.dim());
    return x.gather(time, where(steps < lengths, lengths - 1 - steps, steps).expand(x.shape()));
  };
}

/// It picks along the last dim, and gives a vector's picks as one row.
TensorList extracting_features(Call& c) {
  const Tensor x = c[0];
  return gather_slices(x.dim() == 1 ? x.unsqueeze(0) : x, -1, c[1].flatten());
}

}  // namespace

void add_indexing_operators(Operators& table) {
  table.add("Gather", gathering, {.weights = inputs_at(0)});
  table.add("GatherElements", gathering_elements);
  table.add("GatherND", gathering_by_coordinates);
  table.add("ScatterElements", scattering_elements);
  table.add("ScatterND", scattering_by_coordinates);
  table.add("Compress", compressing);
  table.add("NonZero", [](Call& c) -> TensorList { return c[0].nonzero().t(); });
  table.add("TopK", top_k, {.on_host = inputs_at(1)});
  table.add("ReverseSequence", reversing_sequences);
  table.add("ai.onnx.ml.ArrayFeatureExtractor", extracting_features, {.statistics = inputs_at(0)});
}

}  // namespace retape::onnx
