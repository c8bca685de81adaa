"""Derivatives of functions whose arguments and results are tensors or containers of them.

`argnums` picks the argument to differentiate by, or a tuple of them. With `has_aux` the function
returns a pair, whose second half is passed out as it is.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from retape import errors
from retape._C import Tensor, _transforms
from retape.func._trees import filled, map_tensors, matched, only_tensors, tensors_of

_Function: TypeAlias = Callable[..., Any]
_Argnums: TypeAlias = int | tuple[int, ...]


class _FlatCall:
    """A call of a user's function, as a function of the tensors in some of its arguments."""

    def __init__(
        self, name: str, func: _Function, args: Sequence[Any], argnums: _Argnums, has_aux: bool
    ) -> None:
        numbers = argnums if isinstance(argnums, tuple) else (argnums,)
        if not all(type(n) is int and -len(args) <= n < len(args) for n in numbers):
            raise errors.ValueError(f"{name}: argnums is {argnums}, for {len(args)} arguments")
        self._positions = [n % len(args) for n in numbers]
        if len(set(self._positions)) < len(numbers):
            raise errors.ValueError(f"{name}: argnums names an argument twice: {argnums}")
        self._name, self._func, self._args, self._has_aux = name, func, args, has_aux
        self._chosen = tuple(args[n] for n in self._positions)
        self.input_form = self._chosen if isinstance(argnums, tuple) else self._chosen[0]
        self.inputs = only_tensors(self._chosen, f"{name}: an argument to differentiate by")
        self.value: Any = None
        self._aux: Any = None

    def __call__(self, tensors: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        args = list(self._args)
        for position, argument in zip(self._positions, filled(self._chosen, tensors), strict=True):
            args[position] = argument
        self.value = self._func(*args)
        if self._has_aux:
            if not isinstance(self.value, tuple) or len(self.value) != 2:
                raise errors.ValueError(f"{self._name}: with has_aux the function returns a pair")
            self.value, self._aux = self.value
        return only_tensors(self.value, f"{self._name}: the result"), tensors_of(self._aux)

    def with_aux(self, aux: Sequence[Tensor], *results: Any) -> Any:
        """The results and then the aux if there is one, as a tuple unless that leaves one thing."""
        parts = (*results, filled(self._aux, aux)) if self._has_aux else results
        return parts if len(parts) > 1 else parts[0]


def _gradient(func: _Function, argnums: _Argnums, has_aux: bool, with_value: bool) -> _Function:
    @functools.wraps(func, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        call = _FlatCall("grad", functools.partial(func, **kwargs), args, argnums, has_aux)
        values, aux, grads = _transforms.grad_and_value(call, call.inputs)
        grads = filled(call.input_form, grads)
        return (grads, call.with_aux(aux, values[0])) if with_value else call.with_aux(aux, grads)

    return gradient


def grad(func: _Function, argnums: _Argnums = 0, has_aux: bool = False) -> _Function:
    """The gradient of a function that returns a real 0-d tensor."""
    return _gradient(func, argnums, has_aux, with_value=False)


def grad_and_value(func: _Function, argnums: _Argnums = 0, has_aux: bool = False) -> _Function:
    """As grad, but it gives a pair of the gradient and what the function returned."""
    return _gradient(func, argnums, has_aux, with_value=True)


def vjp(func: _Function, *primals: Any, has_aux: bool = False) -> Any:
    """`func(*primals)`, and a function from cotangents to a tuple of each primal's product."""
    call = _FlatCall("vjp", func, primals, tuple(range(len(primals))), has_aux)
    values, aux, pullback = _transforms.vjp(call, call.inputs)
    value = filled(call.value, values)

    def pull_back(cotangents: Any) -> Any:
        seeds = only_tensors(list(matched(value, cotangents, "vjp: cotangents")), "vjp: cotangents")
        return filled(primals, _transforms.pull_back(pullback, seeds))

    return call.with_aux(aux, value, pull_back)


def jvp(
    func: _Function, primals: Any, tangents: Any, *, strict: bool = False, has_aux: bool = False
) -> Any:
    """`func(*primals)`, and its derivative in the direction of `tangents`, in forward mode."""
    if not isinstance(primals, tuple):
        raise errors.ValueError(f"jvp: the primals must be a tuple, got {type(primals).__name__}")
    call = _FlatCall("jvp", func, primals, tuple(range(len(primals))), has_aux)
    steps = only_tensors(list(matched(primals, tangents, "jvp: tangents")), "jvp: tangents")
    values, aux, slopes = _transforms.jvp(call, call.inputs, steps, strict)
    return call.with_aux(aux, filled(call.value, values), filled(call.value, slopes))


def _jacobian(
    func: _Function, argnums: _Argnums, has_aux: bool, forward: bool, *settings: Any
) -> _Function:
    @functools.wraps(func, updated=())
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        name = "jacfwd" if forward else "jacrev"
        call = _FlatCall(name, functools.partial(func, **kwargs), args, argnums, has_aux)
        _, aux, blocks = _transforms.jacobian(call, call.inputs, forward, *settings)
        rest = iter(blocks)
        return call.with_aux(aux, map_tensors(lambda _: filled(call.input_form, rest), call.value))

    return jacobian


def jacrev(
    func: _Function, argnums: _Argnums = 0, *, has_aux: bool = False, chunk_size: int | None = None
) -> _Function:
    """The Jacobian in reverse mode, which suits functions with fewer outputs than inputs.

    It has the form of the result, with the form of the inputs in the place of each tensor.
    """
    return _jacobian(func, argnums, has_aux, False, chunk_size, "error")


def jacfwd(
    func: _Function,
    argnums: _Argnums = 0,
    has_aux: bool = False,
    *,
    randomness: str = "error",
    chunk_size: int | None = None,
) -> _Function:
    """As jacrev, but in forward mode, which suits functions with no more inputs than outputs."""
    return _jacobian(func, argnums, has_aux, True, chunk_size, randomness)


def hessian(func: _Function, argnums: _Argnums = 0) -> _Function:
    """The second derivatives, as jacfwd of jacrev."""
    return jacfwd(jacrev(func, argnums), argnums)
