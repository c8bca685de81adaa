"""The schedules whose rates rise as well as fall."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from retape import _dotted, errors
from retape._C import _optim
from retape.optim._scheduler import LRScheduler, _for_each_group, _is_uniform
from retape.optim.optimizer import Optimizer


def _check_has_momentum(schedule: str, optimizer: Optimizer) -> None:
    if not {"betas", "momentum"} & optimizer.defaults.keys():
        raise errors.ValueError(
            f"{schedule}: {type(optimizer).__name__} has no momentum to cycle; "
            "turn cycle_momentum off"
        )


def _set_momenta(optimizer: Optimizer, points: list[tuple[float, float]]) -> None:
    for group, (_, beta) in zip(optimizer.param_groups, points, strict=True):
        if "betas" in group:
            group["betas"] = (beta, *group["betas"][1:])
        else:
            group["momentum"] = beta


class OneCycleLR(LRScheduler):
    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | Sequence[float],
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: Literal["cos", "linear"] = "cos",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.85,
        max_momentum: float | Sequence[float] = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        if total_steps is None:
            if epochs is None or steps_per_epoch is None or epochs < 1:
                raise errors.ValueError(
                    "OneCycleLR: give total_steps, or epochs and steps_per_epoch"
                )
            total_steps = epochs * steps_per_epoch
        if cycle_momentum:
            _check_has_momentum("OneCycleLR", optimizer)
        self.total_steps, self.pct_start, self.three_phase = total_steps, pct_start, three_phase
        self.anneal_strategy, self.cycle_momentum = anneal_strategy, cycle_momentum
        self.div_factor, self.final_div_factor = div_factor, final_div_factor
        self.max_lrs = _for_each_group(optimizer, "max_lr", max_lr)
        self.base_momentums = _for_each_group(optimizer, "base_momentum", base_momentum)
        self.max_momentums = _for_each_group(optimizer, "max_momentum", max_momentum)
        self._points(last_epoch + 1)  # raises before the groups change
        for group, peak in zip(optimizer.param_groups, self.max_lrs, strict=True):
            group["initial_lr"] = peak / div_factor
        super().__init__(optimizer, last_epoch)

    def _take_new_groups(self) -> None:
        """If the peaks differ, a new group has its own rate as its peak."""
        if new := self.optimizer.param_groups[len(self.max_lrs) :]:
            has_one_peak = _is_uniform(self.max_lrs)
            for group in new:
                own = group.get("initial_lr", float(group["lr"]))
                group.setdefault("max_lr", self.max_lrs[0] if has_one_peak else own)
                group.setdefault("initial_lr", group["max_lr"] / self.div_factor)
            self.max_lrs = self.max_lrs + [group["max_lr"] for group in new]
            self.base_momentums = self.base_momentums + self.base_momentums[:1] * len(new)
            self.max_momentums = self.max_momentums + self.max_momentums[:1] * len(new)
        super()._take_new_groups()

    def _points(self, step: int) -> list[tuple[float, float]]:
        cycles = zip(self.max_lrs, self.base_momentums, self.max_momentums, strict=True)
        return [_optim.one_cycle(self, step, *cycle) for cycle in cycles]

    def get_lr(self) -> list[float]:
        return [lr for lr, _ in self._points(self.last_epoch)]

    def _move_to(self, epoch: int) -> None:
        super()._move_to(epoch)
        if self.cycle_momentum:
            _set_momenta(self.optimizer, self._points(epoch))


class CyclicLR(LRScheduler):
    """A group that is added later takes the first group's rates."""

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: float | Sequence[float],
        max_lr: float | Sequence[float],
        step_size_up: float = 2000,
        step_size_down: float | None = None,
        mode: Literal["triangular", "triangular2", "exp_range"] = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[int], float] | None = None,
        scale_mode: Literal["cycle", "iterations"] = "cycle",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.8,
        max_momentum: float | Sequence[float] = 0.9,
        last_epoch: int = -1,
    ) -> None:
        if cycle_momentum:
            _check_has_momentum("CyclicLR", optimizer)
        down = step_size_up if step_size_down is None else step_size_down
        self.total_size = float(step_size_up + down)
        self.step_ratio = step_size_up / self.total_size if self.total_size else 0.0
        self.mode, self.gamma, self.cycle_momentum = mode, gamma, cycle_momentum
        self._scale_fn_custom, self.scale_mode = scale_fn, scale_mode
        self.base_lrs = base_lrs = _for_each_group(optimizer, "base_lr", base_lr)
        self.max_lrs = _for_each_group(optimizer, "max_lr", max_lr)
        self.base_momentums = _for_each_group(optimizer, "base_momentum", base_momentum)
        self.max_momentums = _for_each_group(optimizer, "max_momentum", max_momentum)
        self._points(last_epoch + 1)  # raises before the groups change
        for group, lr in zip(optimizer.param_groups, base_lrs, strict=True):
            group.setdefault("initial_lr", lr)
        super().__init__(optimizer, last_epoch)
        # An earlier schedule may have left other base rates in the groups.
        self.base_lrs = base_lrs
        self._move_to(self.last_epoch)

    def _take_new_groups(self) -> None:
        count = len(self.optimizer.param_groups)
        for name in "base_lrs", "max_lrs", "base_momentums", "max_momentums":
            values = getattr(self, name)
            setattr(self, name, values + values[:1] * (count - len(values)))
        for group, lr in zip(self.optimizer.param_groups, self.base_lrs, strict=True):
            group.setdefault("initial_lr", lr)

    def _points(self, step: int) -> list[tuple[float, float]]:
        cycles = zip(
            self.base_lrs, self.max_lrs, self.base_momentums, self.max_momentums, strict=True
        )
        return [_optim.cyclic(self, step, *cycle) for cycle in cycles]

    def get_lr(self) -> list[float]:
        return [lr for lr, _ in self._points(self.last_epoch)]

    def _move_to(self, epoch: int) -> None:
        super()._move_to(epoch)
        if self.cycle_momentum:
            _set_momenta(self.optimizer, self._points(epoch))

    def state_dict(self) -> dict[str, Any]:
        """With the attributes of a `scale_fn` that is an object and not a function."""
        scale = self._scale_fn_custom
        state = None if inspect.isroutine(scale) else dict(getattr(scale, "__dict__", {})) or None
        return super().state_dict() | {"_scale_fn_custom": state}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        saved = _dotted.plain(state_dict)
        state = saved.pop("_scale_fn_custom", None)
        super().load_state_dict(saved)
        if isinstance(state, dict) and self._scale_fn_custom is not None:
            vars(self._scale_fn_custom).update(state)


class CosineAnnealingWarmRestarts(LRScheduler):
    """`T_cur` and `T_i` tell the place in the current period and its length."""

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        self.T_0, self.T_mult, self.eta_min = T_0, T_mult, eta_min
        self.T_cur, self.T_i = _optim.restart_period(self, 0)
        super().__init__(optimizer, last_epoch)

    def step(self, epoch: float | None = None) -> None:
        """`epoch` may be 2.25, say, after a quarter of the third epoch's batches."""
        if epoch is None:
            return super().step()
        self.T_cur, self.T_i = _optim.restart_period(self, epoch)
        return self._step_to(math.floor(epoch))

    def _move_to(self, epoch: int) -> None:
        self.T_cur, self.T_i = _optim.restart_period(self, epoch + self.T_cur % 1)
        super()._move_to(epoch)

    def get_lr(self) -> list[float]:
        return [_optim.restart_lr(self, base_lr) for base_lr in self.base_lrs]
