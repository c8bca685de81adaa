#include "basis.h"

#include "retape/tensor.h"

namespace retape::transforms {

using detail::Tensors;

// The unit vectors are made inside the vmap, so that chunk_size bounds their memory too.
Tensors for_each_index(int64_t count, Device device, FunctionRef<Tensors(const Tensor&)> function,
                       const func::JacobianOptions& options) {
  return detail::vmap([&](const Tensors& index) { return function(index[0]); },
                      {arange(count, {int64, device})}, {0},
                      [](size_t) { return std::optional<int64_t>(0); }, options.randomness,
                      options.chunk_size);
}

Tensor unit_vector(const Tensor& model, const Tensor& index, int64_t first) {
  const Tensor positions = arange(first, first + model.numel(), {int64, model.device()});
  return (positions.view(model.shape()) == index.to(model.device())).to(model.dtype());
}

Tensors jacobian_rows(const Tensor& output, FunctionRef<Tensors(const Tensor&)> pull,
                      std::optional<int64_t> chunk_size) {
  const bool is_one_row = output.numel() == 1;
  Tensors blocks =
      is_one_row ? pull(output.new_ones(output.shape()))
                 : for_each_index(output.numel(), output.device(),
                                  [&](const Tensor& row) { return pull(unit_vector(output, row)); },
                                  {.chunk_size = chunk_size});
  for (Tensor& block : blocks) {
    const Shape shape = joined_shape(output.shape(), block.shape(), is_one_row ? 0 : 1);
    if (shape != block.shape()) block = block.reshape(shape);
  }
  return blocks;
}

Shape joined_shape(const Shape& a, const Shape& b, int64_t first) {
  Shape shape = a;
  shape.append(b.begin() + first, b.end());
  return shape;
}

void check_real(const char* op, const char* kind, const Tensors& tensors) {
  RETAPE_CHECK(!tensors.empty(), ValueError, "{}: there is no {}", op, kind);
  for (size_t i = 0; i < tensors.size(); ++i) {
    RETAPE_CHECK(tensors[i].defined(), ValueError, "{}: {} {} is undefined", op, kind, i);
    RETAPE_CHECK(tensors[i].is_floating_point(), DTypeError,
                 "{}: {} {} is {}, but must be real and floating-point{}", op, kind, i,
                 tensors[i].dtype(), tensors[i].is_complex() ? "; use view_as_real" : "");
  }
}

}  // namespace retape::transforms
