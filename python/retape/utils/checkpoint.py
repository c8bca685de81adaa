"""Trading time for memory."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from retape._C import Tensor, _callbacks
from retape.autograd._arguments import Places, tensors_in

_Result = TypeVar("_Result")


def checkpoint(
    function: Callable[..., _Result],
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> _Result:
    """Returns `function(*args, **kwargs)`, and calls it again in backward instead of saving.

    `use_reentrant` is ignored: this always works as PyTorch's does with False.
    """
    places = Places(args)

    def again(tensors: Sequence[Tensor]) -> tuple[()]:
        function(*places.filled(tensors), **kwargs)
        return ()

    def first() -> _Result:
        return function(*args, **kwargs)

    return cast(_Result, _callbacks.checkpoint(first, again, tensors_in(args), preserve_rng_state))
