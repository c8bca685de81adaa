"""Averages of a model's weights over the steps of its training."""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from retape import _C, errors
from retape._C import Tensor, _nn
from retape._types import DeviceLike
from retape.autograd import no_grad
from retape.nn.modules._undo import values_undone_on_error
from retape.nn.modules.batchnorm import _BatchNorm
from retape.nn.modules.module import Module

__all__ = [
    "AveragedModel",
    "get_ema_avg_fn",
    "get_ema_multi_avg_fn",
    "get_swa_avg_fn",
    "get_swa_multi_avg_fn",
    "update_bn",
]

AvgFn = Callable[[Tensor, Tensor, Any], Tensor]
MultiAvgFn = Callable[[list[Tensor], list[Tensor], Any], None]


class _BuiltIn:
    """AveragedModel knows these, and needs only their decay. Without one, all updates are equal."""

    def __init__(self, decay: float | None) -> None:
        if decay is not None:
            _nn.check_decay(decay)
        self.decay = decay

    def _update(self, averages: Sequence[Tensor], values: Sequence[Tensor], count: Any) -> None:
        # An exponential average that is called directly is past its first update.
        count = _C.as_tensor(count if self.decay is None else 1).clone()
        _nn.update_averages(averages, [], values, [], count, self.decay, False)


class _InPlace(_BuiltIn):
    def __call__(self, averages: list[Tensor], values: list[Tensor], count: Any) -> None:
        self._update(averages, values, count)


class _OfOne(_BuiltIn):
    def __call__(self, average: Tensor, value: Tensor, count: Any) -> Tensor:
        result = average.detach().clone()
        self._update([result], [value], count)
        return result


def get_ema_multi_avg_fn(decay: float = 0.999) -> MultiAvgFn:
    """An exponential average, in which the old one has the share `decay`."""
    return _InPlace(decay)


def get_swa_multi_avg_fn() -> MultiAvgFn:
    """The average in which all updates weigh the same."""
    return _InPlace(None)


def get_ema_avg_fn(decay: float = 0.999) -> AvgFn:
    """As get_ema_multi_avg_fn, for `avg_fn`."""
    return _OfOne(decay)


def get_swa_avg_fn() -> AvgFn:
    """As get_swa_multi_avg_fn, for `avg_fn`."""
    return _OfOne(None)


class AveragedModel(Module):
    """A copy of a model that holds the average of the weights which it has been shown.

    `avg_fn(average, value, count)` gives the next average of one tensor, and `multi_avg_fn` does
    that in place for lists of them. Without either, all updates weigh the same. Buffers are copied,
    unless `use_buffers` has them averaged too.
    """

    def __init__(
        self,
        model: Module,
        device: DeviceLike | None = None,
        avg_fn: AvgFn | None = None,
        multi_avg_fn: MultiAvgFn | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        if avg_fn is not None and multi_avg_fn is not None:
            raise errors.ValueError("AveragedModel: give avg_fn or multi_avg_fn, not both")
        self.module = copy.deepcopy(model)
        if device is not None:
            self.module.to(device)
        home = next((parameter.device for parameter in self.module.parameters()), device)
        self.register_buffer("n_averaged", _C.tensor(0, device=home))
        self.avg_fn = avg_fn
        self.multi_avg_fn = multi_avg_fn
        self.use_buffers = use_buffers

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    def update_parameters(self, model: Module) -> None:
        """Takes the model's present weights into the average. The first update copies them."""
        own = list(self.module.parameters()), list(self.module.buffers())
        new = list(model.parameters()), list(model.buffers())
        function = self.avg_fn or self.multi_avg_fn or _BuiltIn(None)
        if isinstance(function, _BuiltIn) or self.n_averaged == 0:
            decay = function.decay if isinstance(function, _BuiltIn) else None
            _nn.update_averages(*own, *new, self.n_averaged, decay, self.use_buffers)
            return
        _nn.check_averages(*own, *new)
        averages, values = ([*p, *b] if self.use_buffers else p for p, b in (own, new))
        with no_grad():
            self._run_function([average.detach() for average in averages], values)
        copied = ([], []) if self.use_buffers else (own[1], new[1])
        _nn.update_averages([], copied[0], [], copied[1], self.n_averaged, None, False)

    def _run_function(self, averages: list[Tensor], values: Sequence[Tensor]) -> None:
        groups: dict[tuple[Any, Any], tuple[list[Tensor], list[Tensor]]] = {}
        for average, value in zip(averages, values, strict=True):
            group = groups.setdefault((average.device, average.dtype), ([], []))
            group[0].append(average)
            group[1].append(value.detach().to(average.device))
        for (device, _), (alike, their_values) in groups.items():
            count = self.n_averaged.to(device)
            if self.multi_avg_fn is not None:
                self.multi_avg_fn(alike, their_values, count)
            elif self.avg_fn is not None:
                for average, value in zip(alike, their_values, strict=True):
                    average.copy_(self.avg_fn(average, value, count))


def update_bn(loader: Iterable[Any], model: Module, device: DeviceLike | None = None) -> None:
    """Measures the statistics of a model's batch norms anew, as averaged weights need.

    The model gets each batch, or the first item of one that is a list or tuple, in training mode
    and off the tape. If that raises, the old statistics stay.
    """
    norms = [(m, m.momentum) for m in model.modules() if isinstance(m, _BatchNorm)]
    if not norms:
        return
    modes = [(module, module.training) for module in model.modules()]
    statistics = Module()
    for number, buffer in enumerate(b for norm, _ in norms for b in norm.buffers()):
        statistics.register_buffer(str(number), buffer)
    try:
        with no_grad(), values_undone_on_error(statistics):
            model.train()
            for norm, _ in norms:
                norm.reset_running_stats()
                norm.momentum = None
            has_batch = False
            for batch in loader:
                input = batch[0] if isinstance(batch, list | tuple) else batch
                model(input if device is None else input.to(device))
                has_batch = True
            if not has_batch:
                raise errors.ValueError("update_bn: the loader gave no batch")
    finally:
        for norm, momentum in norms:
            norm.momentum = momentum
        for module, mode in modes:
            module.train(mode)
