"""Training one model on several ranks."""

import contextlib
import operator
from collections.abc import Iterator, Sequence
from typing import Any

from retape import distributed, errors
from retape._C import Tensor, _distributed, is_grad_enabled
from retape._types import device
from retape.nn.modules.module import Module


class DistributedDataParallel(Module):
    """Gives all ranks rank 0's model, and ends each backward by averaging their gradients.

    Each backward also gives them rank 0's changed buffers. Unused parameters need no option, so
    `find_unused_parameters`, `gradient_as_bucket_view` and `static_graph` change no result. With
    `device_ids`, arguments that are tensors are moved to that card.
    """

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[int | device] | None = None,
        output_device: int | device | None = None,
        *,
        broadcast_buffers: bool = True,
        process_group: None = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
    ) -> None:
        super().__init__()
        distributed.get_world_size(process_group)  # raises before init_process_group
        cards = [_card(name) for name in device_ids or ()]
        if len(cards) > 1 or (output_device is not None and [_card(output_device)] != cards):
            raise errors.ValueError(
                "DistributedDataParallel: each rank has one card, for its inputs and its outputs"
            )
        self.module, self.device_ids, self.broadcast_buffers = module, cards, broadcast_buffers
        self._ranks: _Ranks | None = _Ranks(module, broadcast_buffers, bucket_cap_mb or 1)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        def moved(value: Any) -> Any:
            is_moved = self.device_ids and isinstance(value, Tensor)
            return value.to(self.device_ids[0]) if is_moved else value

        result = self.module(*map(moved, args), **{key: moved(v) for key, v in kwargs.items()})
        # A copy, such as an average of the weights, may run as long as it cannot be trained.
        if self._ranks or (is_grad_enabled() and any(p.requires_grad for p in self.parameters())):
            self._joined().follow(self.module)
        return result

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """A backward in the block only adds to this rank's gradients. The next averages all."""
        scope = _distributed.no_sync(self._joined().parallel)
        try:
            yield
        finally:
            del scope

    def _joined(self) -> "_Ranks":
        if self._ranks is None:
            raise errors.ValueError(
                "DistributedDataParallel: a copy is not joined to other ranks, so it cannot train; "
                "call it under no_grad, or use its `module`"
            )
        return self._ranks


def _card(name: int | device) -> device:
    return device("cuda", name) if isinstance(name, int) else device(name)


def _same(these: Sequence[Tensor], those: Sequence[Tensor]) -> bool:
    return len(these) == len(those) and all(map(operator.is_, these, those))


def _nothing() -> None:
    return None


class _Ranks:
    """The C++ DataParallel, and the tensors that it holds."""

    def __init__(self, module: Module, shares_buffers: bool, bucket_mb: float) -> None:
        self._parameters, self._buffers = list(module.parameters()), list(module.buffers())
        self._shares_buffers = shares_buffers
        shared = self._buffers if shares_buffers else []
        self.parallel = _distributed.data_parallel(self._parameters, shared, int(bucket_mb * 2**20))

    def __reduce__(self) -> tuple[Any, ...]:
        return _nothing, ()

    def follow(self, module: Module) -> None:
        """Notices the tensors that the module has replaced."""
        if not _same(self._parameters, list(module.parameters())):
            raise errors.ValueError(
                "DistributedDataParallel: the module has other parameters now; wrap it again"
            )
        if self._shares_buffers and not _same(self._buffers, buffers := list(module.buffers())):
            self._buffers = buffers
            _distributed.set_buffers(self.parallel, buffers)
