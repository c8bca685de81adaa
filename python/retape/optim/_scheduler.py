"""The base of schedules."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from retape import _dotted, _graphs, errors
from retape.optim.optimizer import Optimizer


def _for_each_group(optimizer: Optimizer, name: str, value: Any) -> list[Any]:
    count = len(optimizer.param_groups)
    if not isinstance(value, Sequence):
        return [value] * count
    if len(value) != count:
        raise errors.ValueError(f"expected a {name} for each of {count} groups, got {len(value)}")
    return list(value)


def _is_uniform(values: list[Any]) -> bool:
    return all(value == values[0] for value in values)


def _base_lr_of(group: dict[str, Any]) -> float:
    base_lr: float = group.setdefault("initial_lr", float(group["lr"]))
    return base_lr


class LRScheduler:
    """The base of schedules. Override `get_lr`. Making one sets the first rates.

    A group that is added later follows from the next step, with its own rate as its base.
    """

    # Whether the constructor's step is running.
    _is_initial = False

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self.optimizer = optimizer
        groups = optimizer.param_groups
        if last_epoch != -1 and any("initial_lr" not in group for group in groups):
            raise KeyError("resuming at last_epoch needs initial_lr; load the optimiser first")
        self.base_lrs = [_base_lr_of(group) for group in groups]
        optimizer._was_rescheduled = True
        self.last_epoch = last_epoch
        self._step_count = 0
        self._is_initial = True
        self.step()
        del self._is_initial

    def get_lr(self) -> list[float]:
        """Each group's rate in `last_epoch`. The groups still hold those of the epoch before."""
        raise NotImplementedError(f"{type(self).__name__} must override get_lr")

    def get_last_lr(self) -> list[float]:
        return [float(group["lr"]) for group in self.optimizer.param_groups]

    def step(self) -> None:
        self._step_to(self.last_epoch + 1)

    def _step_to(self, epoch: int) -> None:
        if _graphs.recording():
            raise errors.DeviceError(
                f"{type(self).__name__}: a graph cannot record its step; call it between replays"
            )
        self._take_new_groups()
        self._move_to(epoch)
        self._step_count += 1
        if not self._is_initial:
            self.optimizer._loaded_settings = ()

    def _take_new_groups(self) -> None:
        if new := self.optimizer.param_groups[len(self.base_lrs) :]:
            self.base_lrs = [*self.base_lrs, *map(_base_lr_of, new)]

    def _move_to(self, epoch: int) -> None:
        before, self.last_epoch = self.last_epoch, epoch
        try:
            changes = list(zip(self.optimizer.param_groups, self.get_lr(), strict=True))
        except BaseException:
            self.last_epoch = before
            raise
        for group, lr in changes:
            group["lr"] = lr

    def state_dict(self) -> dict[str, Any]:
        """Its attributes, but for the optimiser and functions, and the groups' rates."""
        left_out = ("optimizer", "lr_lambdas")
        state = {k: v for k, v in vars(self).items() if k not in left_out and not callable(v)}
        return state | {"_last_lr": LRScheduler.get_last_lr(self)}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Gives the groups the saved rates, whenever the optimiser is loaded."""
        saved = _dotted.plain(state_dict)
        if not isinstance(saved.get("last_epoch"), int):
            raise errors.ValueError(f'{type(self).__name__}: the saved state lacks "last_epoch"')
        count = len(self.optimizer.param_groups)
        for name in {"base_lrs", "min_lrs"} & vars(self).keys() & saved.keys():
            # The saved schedule has no rate for a group that was added after its last step.
            if not isinstance(saved[name], Sequence) or not 0 < len(saved[name]) <= count:
                raise errors.ValueError(
                    f"expected a {name[:-1]} for each of {count} groups, got {saved[name]}"
                )
        saved.pop("lr_lambdas", None)
        self._restore_rates([float(lr) for lr in saved.get("_last_lr", ())])
        vars(self).update(saved)

    def _restore_rates(self, saved: list[float]) -> None:
        """What the optimiser has just loaded goes first: PyTorch's record in a schedule misses what
        other schedules did, and that of version 1 is absent."""
        groups = self.optimizer.param_groups
        loaded = getattr(self.optimizer, "_loaded_settings", ())
        for group, lr in zip(groups[len(loaded) :], saved[len(loaded) :], strict=False):
            group["lr"] = lr
        if loaded and self.optimizer._was_rescheduled:
            for group, settings in zip(groups, loaded, strict=False):
                group.update({k: settings[k] for k in ("lr", "momentum", "betas") if k in settings})

    def _is_resuming(self) -> bool:
        return self._is_initial and self.last_epoch > 0

    def _resumed(self, stepped: list[float], factor: float) -> list[float]:
        """The optimiser may have been saved before this epoch's change of the rates, or after.

        `factor` times the base rates is what they are after it."""
        rates = self.get_last_lr()
        pairs = zip(rates, self.base_lrs, strict=True)
        return rates if all(math.isclose(lr, base * factor) for lr, base in pairs) else stepped
