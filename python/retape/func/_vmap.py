"""A function of one sample as a function of a batch."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from retape import errors
from retape._C import Tensor, _transforms
from retape.func._trees import filled, leaves_of, matched, tensors_of


def _dims_for(tree: Any, dims: Any, option: str) -> list[Any]:
    found = list(matched(tree, dims, f"vmap: {option}", spreads=True))
    for dim in leaves_of(dims):
        if dim is not None and type(dim) is not int:
            raise errors.ValueError(f"vmap: {option} holds ints and None, got {dim!r}")
    return found


def vmap(
    func: Callable[..., Any],
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """Gives what a loop over the samples would, stacked, but runs each op once.

    `in_dims` and `out_dims` say where the samples lie: an int, None for what all samples share, or
    containers of those in the form of the arguments and of the result. Keyword arguments are
    shared. `randomness` is "error", "different" or "same".
    """

    @functools.wraps(func, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        result = None

        def on_samples(tensors: Sequence[Tensor]) -> tuple[list[Tensor], list[Any]]:
            nonlocal result
            result = func(*filled(args, tensors), **kwargs)
            is_lone = isinstance(result, Tensor) and isinstance(out_dims, tuple)
            model = (result,) if is_lone else result
            if any(not isinstance(leaf, Tensor | None) for leaf in leaves_of(result)):
                raise errors.ValueError("vmap: the function must return only tensors")
            return tensors_of(result), _dims_for(model, out_dims, "out_dims")

        dims = _dims_for(args, in_dims, "in_dims")
        outputs = _transforms.vmap(on_samples, tensors_of(args), dims, randomness, chunk_size)
        return filled(result, outputs)

    return mapped
