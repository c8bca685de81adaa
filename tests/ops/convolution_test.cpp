#include "support/check.h"

namespace {

rt::Tensor integers(const rt::Shape& shape) { return rt::randint(-4, 5, shape); }
rt::Tensor whole(const rt::Shape& shape) { return integers(shape).to(rt::float32); }

}  // namespace

TEST_CASE("a grouped convolution gives no gradient to input that its stride leaves unread") {
  const auto x = rt::arange(10.0).view({1, 2, 1, 5}).requires_grad_();
  const auto w = rt::arange(1.0, 9.0).view({4, 1, 1, 2}).requires_grad_();
  const auto y = rt::conv2d(x, w, {}, {.stride = 2, .groups = 2});
  y.backward(rt::arange(1.0, 9.0).view({1, 4, 1, 2}));
  CHECK_SAME(y.flatten(), rt::tensor({2.0, 8.0, 4.0, 18.0, 61.0, 83.0, 83.0, 113.0}));
  CHECK_SAME(x.grad().flatten(),
             rt::tensor({10.0, 14.0, 14.0, 20.0, 0.0, 74.0, 86.0, 86.0, 100.0, 0.0}));
  CHECK_SAME(w.grad().flatten(), rt::tensor({4.0, 7.0, 8.0, 15.0, 67.0, 78.0, 91.0, 106.0}));
}

TEST_CASE("each weight's gradient counts the input that it meets, inside a wide padding") {
  const auto line = rt::ones({16, 16, 3}, {.requires_grad = true});
  rt::conv1d(rt::ones({2, 16, 64}), line, {}, {.stride = 2, .padding = 16, .dilation = 16})
      .sum()
      .backward();
  CHECK_SAME(line.grad(), rt::tensor({48.0, 64.0, 48.0}).expand(line.shape()));

  const auto box = rt::ones({16, 16, 7, 3, 3}, {.requires_grad = true});
  rt::conv3d(rt::ones({2, 16, 4, 4, 4}), box, {}, {.stride = {2, 1, 1}, .padding = {4, 1, 1}})
      .sum()
      .backward();
  const auto deep = rt::tensor({1.0, 1.0, 2.0, 2.0, 2.0, 2.0, 1.0}).view({7, 1, 1});
  const auto across = rt::tensor({3.0, 4.0, 3.0});
  CHECK_SAME(box.grad(), (2 * deep * across.view({3, 1}) * across).expand(box.shape()));
}

TEST_CASE("the same padding of an even kernel puts the extra zero at the end") {
  const auto x = rt::tensor({{1.0, 2.0, 3.0}});
  const auto w = rt::tensor({{{1.0, 10.0, 100.0, 1000.0}}});
  CHECK_SAME(rt::conv1d(x, w, {}, {.padding = "same"}), rt::tensor({{3210.0, 321.0, 32.0}}));

  const auto image = whole({2, 2, 4, 5});
  const auto weight = whole({3, 2, 2, 3});
  CHECK_SAME(rt::conv2d(image, weight, {}, {.padding = "same", .dilation = {3, 2}}),
             rt::conv2d(rt::pad(image, {2, 2, 1, 2}), weight, {},
                        {.padding = "valid", .dilation = {3, 2}}));
}

TEST_CASE("a transposed convolution adds a scaled copy of the weight for each element") {
  const auto x = rt::tensor({{1.0, 10.0}});
  const auto w = rt::tensor({{{1.0, 2.0, 3.0}}});
  CHECK_SAME(rt::conv_transpose1d(x, w, rt::tensor({0.5}), {.stride = 2}),
             rt::tensor({{1.5, 2.5, 13.5, 20.5, 30.5}}));
  CHECK_SAME(rt::conv_transpose1d(x, w, {}, {.stride = 2, .padding = 1, .output_padding = 1}),
             rt::tensor({{2.0, 13.0, 20.0, 30.0}}));
  CHECK_SAME(rt::conv_transpose1d(x, w, {}, {.output_padding = 1, .dilation = 2}),
             rt::tensor({{1.0, 10.0, 2.0, 20.0, 3.0, 30.0, 0.0}}));
}

// The two share no code past the checks of shape.
TEST_CASE("integers and floats convolve alike") {
  const auto agree = [](const rt::Shape& input, const rt::Shape& weight, int64_t outputs,
                        const auto& convolve) {
    const auto x = integers(input);
    const auto w = integers(weight);
    const auto b = integers(outputs);
    CHECK_SAME(convolve(x, w, b).to(rt::float32),
               convolve(x.to(rt::float32), w.to(rt::float32), b.to(rt::float32)));
  };
  agree({2, 4, 5, 4, 6}, {6, 2, 2, 3, 2}, 6, [](const auto&... tensors) {
    return rt::conv3d(tensors..., {{2, 1, 3}, {0, 2, 1}, {2, 1, 2}, 2});
  });
  agree({2, 4, 3, 4}, {4, 3, 2, 3}, 6, [](const auto&... tensors) {
    return rt::conv_transpose2d(tensors..., {{3, 2}, {2, 1}, {1, 3}, 2, {1, 4}});
  });
  agree({0, 2, 3}, {3, 2, 2}, 3, [](const auto&... tensors) { return rt::conv1d(tensors...); });

  constexpr int64_t large = int64_t{1} << 60;
  CHECK_SAME(rt::conv1d(rt::tensor({{large, 1}}), rt::tensor({{{2, 1}}})),
             rt::tensor({{2 * large + 1}}));
}

TEST_CASE("a complex convolution multiplies without conjugating") {
  const auto numbers = [](const rt::Shape& shape) {
    return rt::complex(whole(shape), whole(shape));
  };
  const auto x = numbers({1, 5});
  const auto w = numbers({1, 1, 2});
  const auto b = numbers(1);
  CHECK_SAME(rt::conv1d(x, w, b), (x.unfold(1, 2, 1) * w).sum(-1) + b);
  CHECK_SAME(rt::conv_transpose1d(x, w, b, {.stride = 2}), (x.unsqueeze(-1) * w).flatten(1) + b);
}

TEST_CASE("convolutions keep channels last") {
  constexpr auto format = rt::MemoryFormat::channels_last;
  const auto x = whole({2, 3, 4, 4});
  const auto w = whole({3, 3, 2, 2});
  const auto same = rt::conv2d(x.contiguous(format), w, {}, {.padding = "same"});
  const auto transposed = rt::conv_transpose2d(x.contiguous(format), w, whole(3).zero_());
  CHECK(same.is_contiguous(format));
  CHECK(transposed.is_contiguous(format));
  CHECK_SAME(same, rt::conv2d(x, w, {}, {.padding = "same"}));
  CHECK_SAME(transposed, rt::conv_transpose2d(x, w));
}

TEST_CASE("convolutions refuse bad input") {
  const auto x = rt::ones({2, 4});
  const auto w = rt::ones({2, 2, 3});
  CHECK_ERROR(ShapeError, "conv3d: expected an input of 4 or 5 dims", rt::conv3d(x, w));
  CHECK_ERROR(ValueError, "conv1d: padding \"same\" needs a stride of 1",
              rt::conv1d(x, w, {}, {.stride = 2, .padding = "same"}));
  CHECK_ERROR(DTypeError, "conv1d: the input is complex64, but the weight is float32",
              rt::conv1d(x.to(rt::complex64), w));
  CHECK_ERROR(DTypeError, "conv1d: expected numbers", rt::conv1d(x > 0, w > 0));
  CHECK_ERROR(ValueError, "conv_transpose1d: output_padding must be",
              rt::conv_transpose1d(x, w, {}, {.output_padding = 1}));
  CHECK_ERROR(ShapeError, "leaves nothing of a result of size 6",
              rt::conv_transpose1d(x, w, {}, {.padding = 3}));
  CHECK_ERROR(ShapeError, "expected a bias for 4 output channels",
              rt::conv_transpose1d(x, w, rt::ones(2), {.groups = 2}));
}
