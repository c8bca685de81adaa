"""The ways to call an op: function, method, in-place method and operator."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import torch

from . import decompositions
from .samples import Sample

Call = Callable[..., Any]  # takes the library, then the sample's input, args and kwargs


@dataclass(frozen=True)
class Form:
    name: str
    call: Call
    in_place: bool = False


def _function(path: str) -> Form:
    def call(library: Any, /, *args: Any, **kwargs: Any) -> Any:
        return reduce(getattr, path.split("."), library)(*args, **kwargs)

    return Form(f"{path}()", call)


def _method(name: str) -> Form:
    def call(_: Any, x: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(x, name)(*args, **kwargs)

    return Form(f"x.{name}()", call, in_place=name.endswith("_"))


def _special_method(name: str) -> Form:
    def call(library: Any, /, *args: Any) -> Any:
        result = getattr(library.Tensor, name)(*args)
        if result is NotImplemented:
            raise TypeError("unsupported operands")  # as Python makes of it
        return result

    return Form(f"Tensor.{name}()", call)


def _operator(name: str, in_place: bool = False) -> Form:
    return Form(f"operator.{name}", lambda _, *args: getattr(operator, name)(*args), in_place)


def _assign(_: Any, x: Any, index: Any, value: Any) -> Any:
    x[index] = value
    return x


def _slice(
    _: Any, x: Any, /, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> Any:
    return x[(*[slice(None)] * (dim % x.dim()), slice(start, end, step))]


def _ctc_of_logits(library: Any, scores: Any, /, *args: Any, **options: Any) -> Any:
    """PyTorch's gradient is right only once it has gone back through a log_softmax."""
    return library.nn.functional.ctc_loss(scores.log_softmax(-1), *args, **options)


def _with_weight_first(name: str) -> Form:
    """max_norm writes to the weight, which is then a second result."""

    def call(library: Any, weight: Any, indices: Any, /, **options: Any) -> Any:
        embed = getattr(library.nn.functional, name)
        if "max_norm" not in options:
            return embed(indices, weight, **options)
        weight = weight.clone()
        return embed(indices, weight, **options), weight.detach()

    return Form(f"{name}()", call)


def _with_running_statistics(name: str) -> Form:
    """The op updates copies of its running statistics, which are compared as further results."""

    def call(library: Any, x: Any, /, *args: Any, **kwargs: Any) -> Any:
        given = dict(zip(("running_mean", "running_var", "weight", "bias"), args, strict=False))
        given |= kwargs
        running = {k: v.clone() for k, v in given.items() if "running" in k and v is not None}
        return getattr(library.nn.functional, name)(x, **given | running), *running.values()

    return Form(f"nn.functional.{name}()", call)


# By op_db's full name, for ops whose samples do not suit `torch.name(input, ...)`.
_IRREGULAR = {
    "T": [Form("x.T", lambda _, x: x.T)],
    "mT": [Form("x.mT", lambda _, x: x.mT)],
    "real": [_function("real"), Form("x.real", lambda _, x: x.real)],
    "imag": [_function("imag"), Form("x.imag", lambda _, x: x.imag)],
    "__setitem__": [Form("x[index] = value", _assign, in_place=True)],
    "slice": [Form("x[start:end:step]", _slice)],
    "where": [Form("where()", lambda lib, x, mask, y: lib.where(mask, x, y)), _method("where")],
    "einsum": [Form("einsum()", lambda lib, tensors, equation: lib.einsum(equation, tensors))],
    "fill": [_method("fill_")],
    "zero_": [_method("zero_")],
    "fill_diagonal_": [_method("fill_diagonal_")],
    "uniform": [_method("uniform_")],
    "bernoulli": [_function("bernoulli"), _method("bernoulli")],
    "normal": [_function("normal")],
    "normal.in_place": [_method("normal_")],
    "normal.number_mean": [Form("normal()", lambda lib, std, mean: lib.normal(mean, std))],
    "nn.functional.ctc_loss": [Form("ctc_loss()", _ctc_of_logits)],
    "nn.functional.embedding": [_with_weight_first("embedding")],
    "nn.functional.embedding_bag": [_with_weight_first("embedding_bag")],
    "nn.functional.batch_norm": [_with_running_statistics("batch_norm")],
    "nn.functional.batch_norm.without_cudnn": [_with_running_statistics("batch_norm")],
    "nn.functional.instance_norm": [_with_running_statistics("instance_norm")],
    "linalg.eigh": [Form("linalg.eigh()", decompositions.eigh)],
    "linalg.svd": [Form("linalg.svd()", decompositions.svd)],
    "linalg.pinv.singular": [Form("linalg.pinv()", decompositions.pinv_of_product)],
    "linalg.lstsq.grad_oriented": [Form("linalg.lstsq()", decompositions.lstsq_with_gradients)],
    "cholesky_inverse": [Form("cholesky_inverse()", decompositions.cholesky_inverse)],
    "linalg.eig": [Form("linalg.eig()", decompositions.eig)],
    "linalg.eigvals": [Form("linalg.eigvals()", decompositions.eigvals)],
    "exponential": [_method("exponential_")],
    "random_": [_method("random_")],
    "cholesky_solve": [Form("cholesky_solve()", decompositions.cholesky_solve)],
    "__rdiv__": [_special_method("__rtruediv__")],
}

_PLAIN_OPERATORS = {name: name for name in ["abs", "neg", "eq", "ne", "lt", "le", "gt", "ge"]} | {
    "bitwise_not": "invert",
    "matmul": "matmul",
}
_ASSIGNING_OPERATORS = {name: name for name in ["add", "sub", "mul", "pow"]} | {
    "bitwise_left_shift": "lshift",
    "bitwise_right_shift": "rshift",
    "div": "truediv",
    "floor_divide": "floordiv",
    "remainder": "mod",
    "bitwise_and": "and_",
    "bitwise_or": "or_",
    "bitwise_xor": "xor",
}


def _is_function(path: str) -> bool:
    return callable(reduce(lambda owner, name: getattr(owner, name, None), path.split("."), torch))


def forms_of(op: str, variant: str, sample: Sample) -> list[Form]:
    """Each form that PyTorch has for this sample."""
    if variant in _IRREGULAR:
        return _IRREGULAR[variant]
    if op.startswith("__"):
        return [_special_method(op)]
    forms = [_function(op)] if _is_function(op) else []
    if not isinstance(sample.input, torch.Tensor):
        return forms
    forms += [_method(name) for name in (op, f"{op}_") if hasattr(torch.Tensor, name)]
    if sample.kwargs:
        return forms
    if op in _PLAIN_OPERATORS:
        forms.append(_operator(_PLAIN_OPERATORS[op]))
    if name := _ASSIGNING_OPERATORS.get(op):
        forms += [_operator(name), _operator(f"i{name.rstrip('_')}", in_place=True)]
    return forms
