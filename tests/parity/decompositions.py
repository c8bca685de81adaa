"""Calls of linear algebra whose results are not unique, or whose samples need more than a call.

Each vector of a decomposition is turned so that its largest element is positive, and complex values
are sorted. That is done in the library's own ops, so gradients are compared through it.
"""

from typing import Any


def _phases(vectors: Any) -> Any:
    if vectors.numel() == 0:
        return vectors.detach().sum(-2, keepdim=True)
    return vectors.gather(-2, vectors.detach().abs().argmax(-2, keepdim=True)).sgn()


def eigh(library: Any, /, *args: Any, **kwargs: Any) -> Any:
    result = library.linalg.eigh(*args, **kwargs)
    return result.eigenvalues, result.eigenvectors * _phases(result.eigenvectors).conj()


def _order_of(values: Any) -> Any:
    """Along a slanted line, which also tells conjugate values apart."""
    return (values.detach().real + values.detach().imag * 0.37).argsort(-1)


def eig(library: Any, a: Any) -> Any:
    result = library.linalg.eig(a)
    order = _order_of(result.eigenvalues)
    vectors = result.eigenvectors.take_along_dim(order.unsqueeze(-2), -1)
    return result.eigenvalues.gather(-1, order), vectors * _phases(vectors).conj()


def eigvals(library: Any, a: Any) -> Any:
    values = library.linalg.eigvals(a)
    return values.gather(-1, _order_of(values))


def svd(library: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The further vectors of a full U or Vh are compared by the space that they span."""
    result = library.linalg.svd(*args, **kwargs)
    count = result.S.size(-1)
    u, vh = result.U[..., :count], result.Vh[..., :count, :]
    more_u, more_vh = result.U.detach()[..., count:], result.Vh.detach()[..., count:, :]
    phases = _phases(u)
    return u * phases.conj(), result.S, vh * phases.mT, more_u @ more_u.mH, more_vh.mH @ more_vh


def cholesky_solve(library: Any, b: Any, factor: Any, upper: bool = False) -> Any:
    """PyTorch gives a gradient also to the triangle that it does not read."""
    return library.cholesky_solve(b, factor.triu() if upper else factor.tril(), upper=upper)


def cholesky_inverse(library: Any, factor: Any, upper: bool = False) -> Any:
    """As for cholesky_solve."""
    return library.cholesky_inverse(factor.triu() if upper else factor.tril(), upper=upper)


def pinv_of_product(library: Any, a: Any, b: Any) -> Any:
    return library.linalg.pinv(a @ b.mT)


def lstsq_with_gradients(library: Any, /, *args: Any, **kwargs: Any) -> Any:
    return library.linalg.lstsq(*args, **kwargs)[:2]
