#include "retape/ops/linalg.h"

#include "table.h"

namespace retape::python {

template <>
const Choices choices<linalg::QrMode> = {"qr: mode", {"reduced", "complete", "r"}};

namespace {

using Axes = const MaybeDims&;

linalg::EighOptions triangle_of(std::string_view letter) {
  return {position_of("eigh: UPLO", letter, {"L", "U", "l", "u"}) % 2 == 0 ? 'L' : 'U'};
}

Tensors sign_and_logarithm(In a) {
  const auto [sign, logarithm] = linalg::slogdet(a);
  return {sign, logarithm};
}

Tensors least_squares(In a, In b, MaybeFloat rcond, MaybeText driver) {
  const int chosen =
      position_of("lstsq: driver", driver.value_or("gelsy"), {"gels", "gelsy", "gelsd", "gelss"});
  const auto [solution, residuals, rank, values] =
      linalg::lstsq(a, b, {rcond, static_cast<linalg::LstsqDriver>(chosen)});
  return {solution, residuals, rank, values};
}

Tensors qr_factors(In a, const linalg::QrOptions& options) {
  const auto [q, r] = linalg::qr(a, options);
  return {q, r};
}

void require_pivoting(const char* op, bool pivot) {
  RETAPE_CHECK(pivot, ValueError, "{}: there is no elimination without pivoting", op);
}

Tensors three_factors(const linalg::Lu& lu) { return {lu.P, lu.L, lu.U}; }

void bind_elimination(const Table& table) {
  table.function("lu(A, *, pivot=True) -> return_types.linalg_lu", [](In a, bool pivot) {
    require_pivoting("lu", pivot);
    return three_factors(linalg::lu(a));
  });
  table.function("lu_factor(A, *, pivot=True) -> return_types.linalg_lu_factor",
                 [](In a, bool pivot) -> Tensors {
                   require_pivoting("lu_factor", pivot);
                   const auto [factors, pivots] = linalg::lu_factor(a);
                   return {factors, pivots};
                 });
  table.function("lu_solve(LU, pivots, B, *, left, adjoint)", linalg::lu_solve);
}

void bind_matrix_products(const Table& table) {
  table.function("matrix_power(input, n)", long_running(linalg::matrix_power));
  table.function("multi_dot(tensors)", long_running(linalg::multi_dot));
  table.function("vecdot(x, y, *, dim=-1)", linalg::vecdot);
  table.function("cross(input, other, *, dim=-1)", linalg::cross);
}

void bind_solvers(const Table& table) {
  table.function("solve(A, B, *, left)", linalg::solve);
  table.function("solve_triangular(A, B, *, upper, left=True, unitriangular=False)",
                 [](In a, In b, bool upper, bool left, bool unit) {
                   return linalg::solve_triangular(a, b, {upper, left, unit});
                 });
  table.function("lstsq(A, B, rcond=None, *, driver=None) -> return_types.linalg_lstsq",
                 least_squares);
  table.function("inv(A)", linalg::inv);
  table.function("pinv(A, *, atol, rtol, hermitian)", linalg::pinv);
  table.function("pinv(A, rcond, hermitian=False)", [](In a, const Bound& rcond, bool hermitian) {
    return linalg::pinv(a, {.rtol = rcond, .hermitian = hermitian});
  });
}

void bind_decompositions(const Table& table) {
  table.function("cholesky(A, *, upper)", linalg::cholesky);
  table.function("cholesky_ex(input, *, upper, check_errors) -> return_types.linalg_cholesky_ex",
                 [](In a, const linalg::CholeskyExOptions& options) -> Tensors {
                   const auto [factor, info] = linalg::cholesky_ex(a, options);
                   return {factor, info};
                 });
  table.function("eig(input) -> return_types.linalg_eig", [](In a) -> Tensors {
    const auto [values, vectors] = linalg::eig(a);
    return {values, vectors};
  });
  table.function("eigvals(input)", linalg::eigvals);
  table.function("qr(A, mode) -> return_types.linalg_qr", qr_factors);
  table.function("eigh(A, UPLO='L') -> return_types.linalg_eigh",
                 [](In a, std::string_view letter) -> Tensors {
                   const auto [values, vectors] = linalg::eigh(a, triangle_of(letter));
                   return {values, vectors};
                 });
  table.function("eigvalsh(A, UPLO='L')", [](In a, std::string_view letter) {
    return linalg::eigvalsh(a, triangle_of(letter));
  });
  table.function("svd(A, full_matrices) -> return_types.linalg_svd",
                 [](In a, const linalg::SvdOptions& options) -> Tensors {
                   const auto [u, values, vh] = linalg::svd(a, options);
                   return {u, values, vh};
                 });
  table.function("svdvals(A)", linalg::svdvals);
}

template <class Order>
Tensor norm_of_matrix(In a, Order ord, const IntList& dims, const ReduceOptions& options) {
  return linalg::matrix_norm(a, ord, dims, options);
}

void bind_measures(const Table& table) {
  table.function("det(A)", linalg::det);
  table.function("slogdet(A) -> return_types.linalg_slogdet", sign_and_logarithm);
  table.function("matrix_exp(A)", linalg::matrix_exp);
  table.function("vector_norm(x, ord=2, dim=None, keepdim, *, dtype)",
                 [](In x, double ord, Axes dims, const ReduceOptions& options) {
                   return linalg::vector_norm(x, ord, dims, options);
                 });
  table.function("matrix_norm(A, ord='fro', dim=(-2,-1), keepdim, *, dtype)",
                 norm_of_matrix<std::string_view>);
  table.function("matrix_norm(A, ord, dim=(-2,-1), keepdim, *, dtype)", norm_of_matrix<double>);
  table.function("norm(input, ord=None, dim=None, keepdim, *, dtype)",
                 [](In a, MaybeFloat ord, Axes dims, const ReduceOptions& options) {
                   return ord ? linalg::norm(a, *ord, dims, options)
                              : linalg::norm(a, std::nullopt, dims, options);
                 });
  table.function("norm(input, ord, dim=None, keepdim, *, dtype)",
                 [](In a, std::string_view ord, Axes dims, const ReduceOptions& options) {
                   return linalg::norm(a, ord, dims, options);
                 });
  table.function("cond(input, p=None)",
                 [](In a, MaybeFloat p) { return p ? linalg::cond(a, *p) : linalg::cond(a); });
  table.function("cond(input, p)", [](In a, std::string_view p) { return linalg::cond(a, p); });
  table.function("matrix_rank(input, *, atol, rtol, hermitian)", linalg::matrix_rank);
  table.function("matrix_rank(input, tol, hermitian=False)", [](In a, Other tol, bool hermitian) {
    return linalg::matrix_rank(a, {.atol = *tol, .rtol = 0, .hermitian = hermitian});
  });
}

}  // namespace

void bind_linalg(const Table& table) {
  const Table module = table.submodule("_linalg");
  for (const auto bind :
       {bind_solvers, bind_elimination, bind_decompositions, bind_measures, bind_matrix_products})
    bind(module);
  table.both("inverse(input)", linalg::inv);
  table.both("det(input)", linalg::det);
  table.both("slogdet(input) -> return_types.slogdet", sign_and_logarithm);
  table.both("matrix_exp(input)", linalg::matrix_exp);
  table.both("cholesky_solve(input, input2, upper)", cholesky_solve);
  table.both("cholesky_inverse(input, upper)", cholesky_inverse);
  table.both("logdet(input)", logdet);
  table.both("matrix_power(input, n)", long_running(linalg::matrix_power));
  table.function(
      "lu_unpack(LU_data, LU_pivots, unpack_data, unpack_pivots) -> return_types.lu_unpack",
      [](In factors, In pivots, const LuUnpackOptions& options) {
        return three_factors(lu_unpack(factors, pivots, options));
      });
  table.both(
      "triangular_solve(input, A, upper, transpose, unitriangular) -> "
      "return_types.triangular_solve",
      [](In b, In a, const TriangularSolveOptions& options) -> Tensors {
        const auto [solution, copy] = triangular_solve(b, a, options);
        return {solution, copy};
      });
  table.both("adjoint(input)", adjoint);
  table.both("diag_embed(input, offset=0, dim1=-2, dim2=-1)", diag_embed);
}

}  // namespace retape::python
