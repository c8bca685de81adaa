"""The processes that mpirun has started, and what they do together, as in torch.distributed.

Without mpirun, the process is a world of one.
"""

import datetime
import enum
import os
from collections.abc import Sequence
from types import SimpleNamespace

from retape import errors
from retape._C import Tensor, _distributed

__all__ = [
    *("ReduceOp", "Work", "all_gather", "all_gather_into_tensor", "all_reduce", "barrier"),
    *("broadcast", "destroy_process_group", "get_local_rank", "get_rank", "get_world_size"),
    *("group", "init_process_group", "is_available", "is_initialized", "reduce"),
]


class ReduceOp(enum.IntEnum):
    """How all_reduce and reduce combine the ranks' elements."""

    SUM, AVG, PRODUCT, MIN, MAX = range(5)


class Work:
    """What a collective returns for `async_op=True`. It is done by then."""

    def wait(self) -> bool:
        return True

    def is_completed(self) -> bool:
        return True


group = SimpleNamespace(WORLD=None)  # the only one
_state = SimpleNamespace(is_initialized=False)


def is_available() -> bool:
    """Always True, since a world of one needs no plugin."""
    return True


def is_initialized() -> bool:
    """Whether init_process_group has been called, and destroy_process_group not since."""
    return bool(_state.is_initialized)


def init_process_group(
    backend: str | None = None,
    init_method: str | None = None,
    timeout: datetime.timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
) -> None:
    """Joins the other ranks, and sets RANK, LOCAL_RANK and WORLD_SIZE in the environment.

    mpirun connects the ranks, and a tensor's device decides how it travels, whichever `backend`
    and `init_method` are named. A rank or a size that the program or torchrun claims is checked.
    """
    if backend is not None and not any(name in backend for name in ("gloo", "mpi", "nccl")):
        raise errors.ValueError(f"init_process_group: there is no backend {backend!r}")
    _distributed.init(None if timeout is None else timeout.total_seconds())
    own = {"WORLD_SIZE": _distributed.world_size(), "RANK": _distributed.rank()}
    for (name, actual), given in zip(own.items(), (world_size, rank), strict=True):
        claimed = str(given) if given != -1 else os.environ.get(name, str(actual))
        if claimed != str(actual):
            raise errors.DistributedError(
                f"init_process_group: {name.lower()} is given as {claimed}, but it is {actual}; "
                "start the ranks with `mpirun -n N python PROGRAM`, not with torchrun or spawn"
            )
    own["LOCAL_RANK"] = _distributed.local_rank()
    os.environ.update({name: str(number) for name, number in own.items()})
    _state.is_initialized = True


def destroy_process_group(group: None = None) -> None:
    """Waits for all ranks. They stay connected until the process ends."""
    barrier(group)
    _state.is_initialized = False


def _check(call: str, group: object = None) -> None:
    if group is not None:
        raise errors.ValueError(f"{call}: the only group is that of all ranks")
    if not is_initialized():
        raise errors.ValueError(f"{call}: call distributed.init_process_group first")


def get_rank(group: None = None) -> int:
    """This process's number, from 0."""
    _check("get_rank", group)
    return _distributed.rank()


def get_local_rank() -> int:
    """The rank among those on this host, by which to choose a card."""
    _check("get_local_rank")
    return _distributed.local_rank()


def get_world_size(group: None = None) -> int:
    """The number of ranks."""
    _check("get_world_size", group)
    return _distributed.world_size()


def barrier(group: None = None, async_op: bool = False) -> Work | None:
    """Returns when every rank has called it."""
    _check("barrier", group)
    _distributed.barrier()
    return Work() if async_op else None


def all_reduce(
    tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: None = None, async_op: bool = False
) -> Work | None:
    """Combines the ranks' tensors element by element, in place."""
    _check("all_reduce", group)
    _distributed.all_reduce(tensor.detach(), op)
    return Work() if async_op else None


def reduce(
    tensor: Tensor,
    dst: int,
    op: ReduceOp = ReduceOp.SUM,
    group: None = None,
    async_op: bool = False,
) -> Work | None:
    """Like all_reduce, but only the tensor of rank `dst` changes."""
    if not 0 <= dst < get_world_size(group):
        raise errors.ValueError(f"reduce: there is no rank {dst}")
    return all_reduce(tensor if get_rank() == dst else tensor.detach().clone(), op, group, async_op)


def broadcast(tensor: Tensor, src: int, group: None = None, async_op: bool = False) -> Work | None:
    """Overwrites the tensor with that of rank `src`."""
    _check("broadcast", group)
    _distributed.broadcast(tensor.detach(), src)
    return Work() if async_op else None


def all_gather(
    tensor_list: Sequence[Tensor], tensor: Tensor, group: None = None, async_op: bool = False
) -> Work | None:
    """Writes each rank's tensor into its place in the list."""
    kinds = [(each.shape, each.dtype) for each in tensor_list]
    if kinds != [(tensor.shape, tensor.dtype)] * get_world_size(group):
        raise errors.ValueError("all_gather: the list needs a tensor like this one for each rank")
    for place, gathered in zip(tensor_list, _distributed.all_gather(tensor), strict=True):
        place.detach().copy_(gathered)
    return Work() if async_op else None


def all_gather_into_tensor(
    output_tensor: Tensor, input_tensor: Tensor, group: None = None, async_op: bool = False
) -> Work | None:
    """Writes the ranks' tensors one after another into the output."""
    count = input_tensor.numel() * get_world_size(group)
    if (output_tensor.numel(), output_tensor.dtype) != (count, input_tensor.dtype):
        raise errors.ValueError(
            f"all_gather_into_tensor: the output needs {count} elements of {input_tensor.dtype}"
        )
    output_tensor.detach().copy_(_distributed.all_gather(input_tensor).view(output_tensor.shape))
    return Work() if async_op else None
