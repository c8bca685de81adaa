"""Derivatives of a function at a point. A tensor or a tuple in gives the same out."""

from collections.abc import Callable, Sequence
from typing import Any

from retape._C import Tensor, _callbacks
from retape.autograd._arguments import as_tuple

_Function = Callable[..., Any]


class _Listed:
    """A function from tuple to tuple, which remembers the forms that its user has them in."""

    def __init__(self, function: _Function, inputs: Any) -> None:
        self._function = function
        self._takes_tuple = not isinstance(inputs, Tensor)
        self._returns_tuple = False

    def __call__(self, inputs: Sequence[Tensor]) -> tuple[Any, ...]:
        outputs = self._function(*inputs)
        self._returns_tuple = not isinstance(outputs, Tensor)
        return as_tuple(outputs)

    def as_inputs(self, values: Sequence[Any]) -> Any:
        return tuple(values) if self._takes_tuple else values[0]

    def as_outputs(self, values: Sequence[Any]) -> Any:
        return tuple(values) if self._returns_tuple else values[0]


def _product(
    run: _Function, func: _Function, inputs: Any, v: Any, create_graph: bool, strict: bool
) -> tuple[Any, Any]:
    listed = _Listed(func, inputs)
    vectors = () if v is None else as_tuple(v)
    outputs, products = run(listed, as_tuple(inputs), vectors, create_graph, strict)
    shaped = listed.as_outputs if run is _callbacks.jvp else listed.as_inputs
    return listed.as_outputs(outputs), shaped(products)


def vjp(
    func: _Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """The outputs, and `v` times the Jacobian."""
    return _product(_callbacks.vjp, func, inputs, v, create_graph, strict)


def jvp(
    func: _Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """The outputs, and the Jacobian times `v`."""
    return _product(_callbacks.jvp, func, inputs, v, create_graph, strict)


def hvp(
    func: _Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """The one output, and the Hessian times `v`."""
    return _product(_callbacks.hvp, func, inputs, v, create_graph, strict)


def vhp(
    func: _Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """The one output, and `v` times the Hessian."""
    return _product(_callbacks.vhp, func, inputs, v, create_graph, strict)


def jacobian(
    func: _Function,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
) -> Any:
    """Each output by each input, with the output's dims first. `vectorize` takes one pass."""
    listed = _Listed(func, inputs)
    rows = _callbacks.jacobian(listed, as_tuple(inputs), create_graph, strict, vectorize)
    return listed.as_outputs([listed.as_inputs(row) for row in rows])


def hessian(
    func: _Function,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
) -> Any:
    """The one real output by each pair of inputs."""
    listed = _Listed(func, inputs)
    rows = _callbacks.hessian(listed, as_tuple(inputs), create_graph, strict, vectorize)
    return listed.as_inputs([listed.as_inputs(row) for row in rows])
