#include "retape/core/threads.h"
#include "support/check.h"

namespace {

using rt::GridSampleMode;
using rt::GridSamplePadding;

template <class Body>
void for_each_sampling(const Body& body) {
  for (const auto mode :
       {GridSampleMode::bilinear, GridSampleMode::nearest, GridSampleMode::bicubic}) {
    for (const auto padding :
         {GridSamplePadding::zeros, GridSamplePadding::border, GridSamplePadding::reflection}) {
      for (const bool align_corners : {false, true}) {
        INFO("mode ", mode, ", padding ", padding, ", align_corners ", align_corners);
        body(rt::GridSampleOptions{mode, padding, align_corners});
      }
    }
  }
}

/// Reads the row 1, 2, 3, 4 at these values of x.
rt::Tensor read_row(const rt::Tensor& at, const rt::GridSampleOptions& options) {
  const auto grid = rt::stack({at, rt::zeros_like(at)}, 1).view({1, 1, -1, 2});
  return rt::grid_sample(rt::tensor({{{{1.0, 2.0, 3.0, 4.0}}}}), grid, options).flatten();
}

}  // namespace

TEST_CASE("grid_sample reads zeros, the edge or a mirror image beyond the input") {
  const auto at = rt::tensor({-1.75, -1.0, 0.0, 0.625, 1.5});
  CHECK_SAME(read_row(at, {}), rt::tensor({0.0, 0.5, 2.5, 3.75, 0.0}));
  CHECK_SAME(read_row(at, {.padding_mode = GridSamplePadding::border}),
             rt::tensor({1.0, 1.0, 2.5, 3.75, 4.0}));
  CHECK_SAME(read_row(at, {.padding_mode = GridSamplePadding::reflection}),
             rt::tensor({2.0, 1.0, 2.5, 3.75, 3.5}));
  CHECK_SAME(read_row(at, {GridSampleMode::nearest, {}, true}),
             rt::tensor({0.0, 1.0, 3.0, 3.0, 0.0}));
}

TEST_CASE("the identity's grid gives the input back, and a swap of x and y transposes it") {
  const auto x = rt::randn({2, 3, 9, 11}, {.dtype = rt::float64});
  const auto theta = rt::eye(2, 3, x.options()).expand({2, 2, 3});
  for_each_sampling([&](const rt::GridSampleOptions& options) {
    const auto same = rt::affine_grid(theta, x.shape(), {options.align_corners});
    CHECK_CLOSE(rt::grid_sample(x, same, options), x, {1e-12, 1e-12});
    const auto swapped = rt::affine_grid(theta.flip(1), {2, 3, 11, 9}, {options.align_corners});
    CHECK_CLOSE(rt::grid_sample(x, swapped, options), x.mT(), {1e-12, 1e-12});
  });
}

TEST_CASE("a coordinate of NaN gives NaN, and an infinite one lies beyond the edge") {
  using rt::testing::inf;
  using rt::testing::nan;
  const auto at = rt::tensor({nan, -inf, inf});
  for_each_sampling([&](const rt::GridSampleOptions& options) {
    const rt::Tensor expected[] = {rt::tensor({nan, 0.0, 0.0}), rt::tensor({nan, 1.0, 4.0}),
                                   rt::tensor({nan, nan, nan})};
    CHECK_CLOSE(read_row(at, options), expected[static_cast<int>(options.padding_mode)]);
  });
}

TEST_CASE("grid_sample's zeros are not a product with an element") {
  const auto x = rt::full({1, 1, 2, 2}, rt::testing::inf);
  const auto grid = rt::full({1, 1, 1, 2}, 9.0, {.requires_grad = true});
  const auto result = rt::grid_sample(x, grid);
  CHECK_SAME(result, rt::zeros({1, 1, 1, 1}));
  for (const bool create_graph : {false, true}) {
    CHECK_SAME(rt::autograd::grad({result}, {grid}, {{}, true, create_graph})[0],
               rt::zeros_like(grid));
  }
}

TEST_CASE("grid_sample's kernels and recorded backward agree, over many blocks of points") {
  const rt::TensorOptions leaf{.dtype = rt::float64, .requires_grad = true};
  for_each_sampling([&](const rt::GridSampleOptions& options) {
    for (const bool is_volume : {false, true}) {
      if (is_volume && options.mode == GridSampleMode::bicubic) continue;
      const auto x = rt::randn(is_volume ? rt::Shape{2, 3, 4, 1, 5} : rt::Shape{2, 3, 4, 5}, leaf);
      const auto grid =
          rt::randn(is_volume ? rt::Shape{2, 3, 5, 9, 3} : rt::Shape{2, 15, 9, 2}, leaf);
      const auto result = rt::grid_sample(x, grid, options);
      const auto seed = rt::randn_like(result);
      const auto fused = rt::autograd::grad({result}, {x, grid}, {{seed}, true});
      const auto recorded = rt::autograd::grad({result}, {x, grid}, {{seed}, true, true});
      for (const int i : {0, 1}) CHECK_CLOSE(fused[i], recorded[i], {1e-11, 1e-11});
    }
  });
}

TEST_CASE("grid_sample takes an empty batch, no channels and no points") {
  for (const rt::Shape& sizes : {rt::Shape{0, 2, 3}, rt::Shape{2, 0, 3}, rt::Shape{2, 2, 0}}) {
    const auto x = rt::ones({sizes[0], sizes[1], 2, 2}, {.requires_grad = true});
    const auto grid = rt::ones({sizes[0], sizes[2], 1, 2}, {.requires_grad = true});
    const auto result = rt::grid_sample(x, grid);
    CHECK(result.squeeze(3).shape() == sizes);
    result.sum().backward();
    CHECK_SAME(x.grad(), rt::zeros_like(x));
    CHECK_SAME(grid.grad(), rt::zeros_like(grid));
  }
}

TEST_CASE("autocast lets grid_sample take 16-bit images with a float32 grid") {
  const auto x = rt::ones({1, 1, 2, 2}, {.dtype = rt::bfloat16});
  const rt::Autocast autocast(x.device(), {.dtype = rt::bfloat16});
  const auto grid = rt::affine_grid(rt::eye(2, 3).unsqueeze(0), x.shape());
  CHECK_SAME(rt::grid_sample(x, grid), rt::ones(x.shape()));
}

TEST_CASE("grid_sample and affine_grid refuse bad input") {
  const auto x = rt::ones({2, 1, 3, 3});
  const auto grid = rt::zeros({2, 1, 1, 2});
  CHECK_ERROR(DTypeError, "grid_sample: expected", rt::grid_sample(x, grid.to(rt::float64)));
  CHECK_ERROR(ShapeError, "a coordinate for each", rt::grid_sample(x, grid.slice(0, 1)));
  CHECK_ERROR(ShapeError, "a coordinate for each", rt::grid_sample(x, grid.slice(3, 1)));
  CHECK_ERROR(ShapeError, "from 1 to 2^24", rt::grid_sample(x.slice(2, 3), grid));
  CHECK_ERROR(ShapeError, "from 1 to 2^24",
              rt::grid_sample(rt::ones({}).expand({2, 1, 1, 1 << 25}), grid));
  CHECK_ERROR(
      ShapeError, "bicubic takes 2",
      rt::grid_sample(x.unsqueeze(2), rt::zeros({2, 1, 1, 1, 3}), {GridSampleMode::bicubic}));
  const auto theta = rt::ones({2, 2, 3});
  CHECK_ERROR(ShapeError, "affine_grid: expected a theta", rt::affine_grid(theta, {1, 1, 2, 2}));
  CHECK_ERROR(ValueError, "only the batch can be empty", rt::affine_grid(theta, {2, 1, 0, 2}));
}

TEST_CASE("grid_sample gives the same bits on any number of threads") {
  const rt::testing::OnHost on_host;
  const auto x = rt::randn({2, 5, 9, 7}, {.requires_grad = true});
  const auto grid = rt::randn({2, 75, 61, 2}, {.requires_grad = true});
  const int before = rt::get_num_threads();
  const auto on_threads = [&](int count) {
    rt::set_num_threads(count);
    const auto result = rt::grid_sample(x, grid);
    const auto grads = rt::autograd::grad({result}, {x, grid}, {{result.detach()}});
    return rt::cat({result.flatten(), grads[0].flatten(), grads[1].flatten()});
  };
  CHECK_SAME(on_threads(3), on_threads(1));
  rt::set_num_threads(before);
}
