#include "retape/eigen.h"

#include <complex>

#include "support/check.h"

namespace retape::testing {
namespace {

using Eigen::MatrixXf;
using RowMajor = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <class Matrix>
concept Converts = requires { from_eigen(std::declval<Matrix>()); };

static_assert(Converts<MatrixXf&> && Converts<MatrixXf> && Converts<Eigen::Ref<MatrixXf>>);
static_assert(Converts<Eigen::Ref<const MatrixXf>&> && !Converts<Eigen::Ref<const MatrixXf>>);
static_assert(!Converts<decltype(MatrixXf() + MatrixXf())> && !Converts<int>);

Tensor counting() { return arange(6.0).view({2, 3}); }

}  // namespace

TEST_CASE("a tensor shows an Eigen matrix's own memory, in any layout") {
  MatrixXf m{{0, 1, 2}, {3, 4, 5}};
  const RowMajor by_rows = m;
  CHECK_SAME(from_eigen(m), counting());
  CHECK_SAME(from_eigen(by_rows), counting());
  CHECK_SAME(from_eigen(m.transpose()), counting().t());
  CHECK_SAME(from_eigen(m.rightCols(2)), counting().slice(1, 1));
  CHECK_SAME(from_eigen(m.row(1)), counting()[1]);
  CHECK_SAME(from_eigen(by_rows.col(2)), counting().select(1, 2));
  CHECK_SAME(from_eigen(m.diagonal()), counting().diagonal());
  CHECK_SAME(from_eigen(m.array()), counting());
  CHECK(from_eigen(MatrixXf(0, 3)).shape() == Shape{0, 3});
  CHECK(from_eigen(Eigen::Vector2cd(1, 2)).dtype() == complex128);
  from_eigen(m.row(1)).zero_();
  CHECK(m.sum() == 3);

  using Backwards = Eigen::Map<Eigen::VectorXf, 0, Eigen::InnerStride<>>;
  CHECK_ERROR(ShapeError, "negative", from_eigen(Backwards(&m(1, 2), 6, Eigen::InnerStride<>(-1))));
}

TEST_CASE("const elements give a tensor that is read-only") {
  const MatrixXf m = MatrixXf::Ones(2, 2);
  CHECK_ERROR(ValueError, "read-only", from_eigen(m).zero_());
  CHECK_ERROR(ValueError, "read-only", from_eigen(m.col(0)).zero_());
  CHECK_ERROR(ValueError, "read-only", to_eigen<MatrixXf>(from_eigen(m)));
  CHECK_ERROR(ValueError, "read-only", from_eigen(to_eigen<const MatrixXf>(counting())).zero_());
  CHECK(to_eigen<const MatrixXf>(from_eigen(m)).data() == m.data());
}

TEST_CASE("temporaries stay alive as long as what was made of them") {
  MatrixXf m = MatrixXf::Ones(20, 30);
  const float* elements = m.data();
  const Tensor owner = from_eigen(std::move(m));
  CHECK(owner.data_ptr<float>() == elements);
  const Tensor of_fixed = from_eigen(Eigen::Vector3f(1, 2, 3));
  const Tensor there_and_back = from_eigen(to_eigen<MatrixXf>(counting()));
  const auto view = to_eigen<const MatrixXf>(counting());
  const Tensor replaced = counting();
  const auto of_replaced = to_eigen<const MatrixXf>(replaced);
  replaced.set_data(zeros({2, 3}));
  // These would take over any memory that had been freed.
  const std::vector<Tensor> others = {zeros({2, 3}), zeros({2, 3}), zeros({2, 3}), zeros(6)};
  CHECK_SAME(owner, ones({20, 30}));
  CHECK_SAME(of_fixed, arange(1.0, 4.0));
  CHECK_SAME(there_and_back, counting());
  CHECK(view.sum() == 15);
  CHECK(of_replaced.sum() == 15);
}

TEST_CASE("an Eigen view follows a tensor's strides, and writes to it") {
  const Tensor x = counting();
  const MatrixXf expected{{0, 1, 2}, {3, 4, 5}};
  CHECK(to_eigen<const MatrixXf>(x) == expected);
  CHECK(to_eigen<const RowMajor>(x.t()) == expected.transpose());
  CHECK(to_eigen<const Eigen::Matrix2f>(x.slice(1, 0, 3, 2)) == MatrixXf{{0, 2}, {3, 5}});
  CHECK(to_eigen<const Eigen::Vector2f>(x.select(1, 1)) == expected.col(1));
  CHECK(to_eigen<const Eigen::VectorXf>(x.slice(1, 1, 2)) == expected.col(1));
  CHECK(to_eigen<const Eigen::RowVectorXf>(x.select(1, 2)) == expected.col(2).transpose());
  CHECK(to_eigen<const Eigen::RowVectorXf>(x.slice(0, 1)) == expected.row(1));
  CHECK(to_eigen<const Eigen::ArrayXXf>(zeros({0, 2})).cols() == 2);

  const Tensor square = empty({2, 2});
  to_eigen<MatrixXf>(square) = to_eigen<const MatrixXf>(x) * expected.transpose();
  CHECK_SAME(square, x.mm(x.t()));
  to_eigen<Eigen::VectorXf>(x[0]) = to_eigen<Eigen::VectorXf>(x[1]);
  CHECK_SAME(x, arange(3.0, 6.0).expand({2, 3}));
}

TEST_CASE("to_eigen refuses a tensor that does not suit the type") {
  CHECK_ERROR(DTypeError, "to_eigen", to_eigen<Eigen::MatrixXd>(counting()));
  CHECK_ERROR(ShapeError, "is no matrix", to_eigen<MatrixXf>(ones(3)));
  CHECK_ERROR(ShapeError, "fixed sizes", to_eigen<Eigen::Matrix3f>(counting()));
  CHECK_ERROR(ShapeError, "fixed sizes", to_eigen<Eigen::VectorXf>(counting()));
  CHECK_ERROR(ShapeError, "expanded", to_eigen<const MatrixXf>(ones(3).expand({2, 3})));
  CHECK_ERROR(ValueError, "overlap", to_eigen<MatrixXf>(ones(4).unfold(0, 2, 1)));
  const Tensor frozen = [] {
    const InferenceMode inference;
    return counting();
  }();
  CHECK_ERROR(AutogradError, "inference", to_eigen<MatrixXf>(frozen));
}

TEST_CASE("an Eigen view neither drops a gradient nor spoils one silently") {
  const Tensor weight = counting().requires_grad_();
  CHECK_ERROR(AutogradError, "requires grad", to_eigen<const MatrixXf>(weight));
  {
    const autograd::forward_ad::DualLevel level;
    CHECK_ERROR(AutogradError, "has a tangent",
                to_eigen<const MatrixXf>(autograd::forward_ad::make_dual(counting(), counting())));
  }
  const auto loss = [&] { return weight.square().sum(); };

  const Tensor before_reading = loss();
  CHECK(to_eigen<const MatrixXf>(weight.detach()).sum() == 15);
  before_reading.backward();
  CHECK_SAME(weight.grad(), 2 * counting());

  const Tensor before = loss();
  Tensor during;
  {
    auto view = to_eigen<MatrixXf>(weight.detach());
    view *= 2;
    CHECK_ERROR(AutogradError, "to_eigen", before.backward());
    during = loss();
    view *= 2;
  }
  CHECK_ERROR(AutogradError, "to_eigen", during.backward());

  const NoGrad off;
  CHECK(to_eigen<const MatrixXf>(weight).sum() == 60);
}

}  // namespace retape::testing
