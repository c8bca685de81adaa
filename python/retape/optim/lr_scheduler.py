"""Schedules of the learning rate. An "epoch" is a call of step, however often that comes."""

import bisect
import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, SupportsFloat

from retape import _dotted, errors
from retape._C import _optim
from retape.optim._cycles import CosineAnnealingWarmRestarts as CosineAnnealingWarmRestarts
from retape.optim._cycles import CyclicLR as CyclicLR
from retape.optim._cycles import OneCycleLR as OneCycleLR
from retape.optim._scheduler import LRScheduler as LRScheduler
from retape.optim._scheduler import _for_each_group, _is_uniform
from retape.optim.optimizer import Optimizer

_LRScheduler = LRScheduler


class StepLR(LRScheduler):
    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        stepped = [_optim.step_lr(self, lr) for lr in self.get_last_lr()]
        if not self._is_resuming():
            return stepped
        return self._resumed(stepped, self.gamma ** (self.last_epoch // self.step_size))


class MultiStepLR(LRScheduler):
    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        # NumPy's numbers become Python's, which any file can hold.
        self.milestones = Counter(int(m) if m == int(m) else m for m in milestones)
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        stepped = [_optim.multi_step_lr(self, lr) for lr in self.get_last_lr()]
        if not self._is_resuming():
            return stepped
        passed = sum(epoch <= self.last_epoch for epoch in self.milestones.elements())
        return self._resumed(stepped, self.gamma**passed)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        saved = _dotted.plain(state_dict)
        # In dotted names the epochs are text, and those from 0 on without a gap make a list.
        counts = saved.get("milestones", self.milestones)
        pairs = counts.items() if isinstance(counts, Mapping) else enumerate(counts)
        super().load_state_dict(saved | {"milestones": Counter({int(k): n for k, n in pairs})})


class ExponentialLR(LRScheduler):
    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        rates = self.get_last_lr()
        return rates if self._is_resuming() else [_optim.exponential_lr(self, lr) for lr in rates]


class ConstantLR(LRScheduler):
    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        pairs = zip(self.get_last_lr(), self.base_lrs, strict=True)
        stepped = [_optim.constant_lr(self, *pair) for pair in pairs]
        return self._resumed(stepped, 1) if self._is_resuming() else stepped


class PolynomialLR(LRScheduler):
    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        self.total_iters, self.power = total_iters, power
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        rates = self.get_last_lr()
        return rates if self._is_resuming() else [_optim.polynomial_lr(self, lr) for lr in rates]


class LinearLR(LRScheduler):
    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        rates = self.get_last_lr()
        return rates if self._is_resuming() else [_optim.linear_lr(self, lr) for lr in rates]


class CosineAnnealingLR(LRScheduler):
    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        rates = self.get_last_lr()
        if self._is_resuming():
            return rates
        return [_optim.cosine_lr(self, *pair) for pair in zip(rates, self.base_lrs, strict=True)]


class LambdaLR(LRScheduler):
    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        self.lr_lambdas = _for_each_group(optimizer, "lr_lambda", lr_lambda)
        super().__init__(optimizer, last_epoch)

    def _take_new_groups(self) -> None:
        if (missing := len(self.optimizer.param_groups) - len(self.lr_lambdas)) > 0:
            if not _is_uniform(self.lr_lambdas):
                raise errors.ValueError(
                    "LambdaLR: the groups' functions differ; append the new group's to lr_lambdas"
                )
            self.lr_lambdas += self.lr_lambdas[:1] * missing
        super()._take_new_groups()

    def get_lr(self) -> list[float]:
        pairs = zip(self.base_lrs, self.lr_lambdas, strict=True)
        return [base_lr * factor(self.last_epoch) for base_lr, factor in pairs]

    def state_dict(self) -> dict[str, Any]:
        """With the attributes of callables that are objects and not functions."""
        states = [
            None if inspect.isroutine(f) else dict(getattr(f, "__dict__", {})) or None
            for f in self.lr_lambdas
        ]
        return super().state_dict() | ({"lr_lambdas": states} if any(states) else {})

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        super().load_state_dict(state_dict)
        states = _dotted.plain(state_dict).get("lr_lambdas") or []
        for factor, state in zip(self.lr_lambdas, states, strict=False):
            if isinstance(state, dict):
                vars(factor).update(state)


class SequentialLR(LRScheduler):
    """One schedule after another. At each milestone the next starts from the base rates."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        if len(schedulers) != len(milestones) + 1:
            raise errors.ValueError(
                "SequentialLR: it needs one schedule more than milestones, "
                f"got {len(schedulers)} and {len(milestones)}"
            )
        if sorted([0, *milestones]) != [0, *milestones]:
            raise errors.ValueError("SequentialLR: the milestones must rise from 0 or more")
        if any(
            s.optimizer is not optimizer or isinstance(s, ReduceLROnPlateau) for s in schedulers
        ):
            raise errors.ValueError(
                "SequentialLR: its schedules must be for its optimiser, and need no metric"
            )
        self._schedulers, self._milestones = list(schedulers), list(milestones)
        super().__init__(optimizer, last_epoch)

    def _take_new_groups(self) -> None:
        for scheduler in self._schedulers:
            scheduler._take_new_groups()
        super()._take_new_groups()

    def _move_to(self, epoch: int) -> None:
        turn = bisect.bisect_right(self._milestones, epoch)
        scheduler = self._schedulers[turn]
        own_epoch = epoch - [0, *self._milestones][turn]
        # Creating the schedules has changed the rates, so on resuming, the current schedule is
        # replayed from its start.
        first = 0 if self._is_initial else own_epoch
        if first == 0:
            for group, lr in zip(self.optimizer.param_groups, scheduler.base_lrs, strict=True):
                group["lr"] = lr
        for replayed in range(first, own_epoch + 1):
            scheduler._move_to(replayed)
        self.last_epoch = epoch

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"_schedulers": [s.state_dict() for s in self._schedulers]}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        before, saved = self.state_dict(), _dotted.plain(state_dict)
        if len(saved.get("_schedulers", [])) != len(self._schedulers):
            raise errors.ValueError("SequentialLR: the saved state has another number of schedules")
        try:
            self._load(saved)
        except BaseException:
            self._load(before)
            raise

    def _load(self, state: dict[str, Any]) -> None:
        for scheduler, own_state in zip(self._schedulers, state.pop("_schedulers"), strict=True):
            scheduler.load_state_dict(own_state)
        super().load_state_dict(state)


class ReduceLROnPlateau(LRScheduler):
    best: float
    num_bad_epochs: int
    cooldown_counter: int

    def __init__(
        self,
        optimizer: Optimizer,
        mode: Literal["min", "max"] = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: Literal["rel", "abs"] = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        self.optimizer, self.last_epoch = optimizer, 0
        self.mode, self.factor, self.patience = mode, factor, patience
        self.threshold, self.threshold_mode = threshold, threshold_mode
        self.cooldown, self.eps = cooldown, eps
        self.min_lrs = _for_each_group(optimizer, "min_lr", min_lr)
        _optim.start_plateau(self)

    def step(self, metrics: SupportsFloat) -> None:  # type: ignore[override]
        """A group that was added later may fall to the least of `min_lrs`."""
        count = len(self.optimizer.param_groups)
        if len(self.min_lrs) != count:
            self.min_lrs = [*self.min_lrs, *[min(self.min_lrs)] * count][:count]
        self.optimizer._loaded_settings = ()
        if _optim.observe_plateau(self, float(metrics)):
            for group, least in zip(self.optimizer.param_groups, self.min_lrs, strict=True):
                group["lr"] = _optim.reduced_lr(self, group["lr"], least)
        self.last_epoch += 1
