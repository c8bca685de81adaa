"""The optimisers whose steps run in C++.

`foreach`, `fused` and `capturable` are taken and ignored, since each has one implementation.
"""

import contextlib
from collections.abc import Callable
from typing import Any, ClassVar

from retape import _graphs, errors
from retape._C import Tensor, _optim
from retape.autograd import enable_grad
from retape.optim.optimizer import Groups, Optimizer, ParamsT, States


class _Native:
    """Holds a C++ optimiser. Copies and pickles get None in its place, and build their own."""

    def __init__(self) -> None:
        self.capsule = _optim.new_optimizer()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(None), ()


class _BuiltIn(Optimizer):
    _method: ClassVar[str]

    def __init__(self, params: ParamsT, **defaults: Any) -> None:
        super().__init__(params, defaults)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None
        if closure is not None:
            with enable_grad():
                loss = closure()
        self._step(None)
        return loss

    def _step(self, closure: Callable[[], Any] | None) -> Any:
        # The C++ optimiser is taken out for the step, so a step on another thread or in the
        # closure cannot share it, and a step that raises discards it.
        native = vars(self).pop("_native", None) or _Native()
        loss = _optim.step(native.capsule, self._method, self.param_groups, self.state, closure)
        self._native = native
        if recording := _graphs.recording():
            self._follow_in(recording, native)
        return loss

    def _prepare(self) -> None:
        """Builds the C++ optimiser ahead of a compiled step. What is wrong, that step will say."""
        native = vars(self).pop("_native", None) or _Native()
        with contextlib.suppress(Exception):
            _optim.prepare(native.capsule, self._method, self.param_groups)
            self._native = native

    def _follow_in(self, recording: _graphs.Recording, native: _Native) -> None:
        """A replay calls no `step`, so it reads `param_groups` and `state` through this."""
        rates = [[g.get(name) for name in ("lr", "momentum", "betas")] for g in self.param_groups]
        if recording.first_settings.setdefault(id(self), rates) != rates:
            raise errors.ValueError(
                f"{self._name}: the steps in one graph must share their rate and momentum"
            )
        step = _optim.recorded_step(native.capsule)
        tensors = [
            (parameter, name, value)
            for parameter, entries in self.state.items()
            if isinstance(parameter, Tensor)
            for name, value in entries.items()
            if isinstance(value, Tensor)
        ]

        def follow() -> None:
            for parameter, name, value in tensors:
                if self.state.get(parameter, {}).get(name) is not value:
                    raise errors.ValueError(
                        f"replay: the state of {self._name} has been replaced, as load_state_dict "
                        "does; record the graph again"
                    )
            _optim.follow_settings(step, self.param_groups)

        recording.before_replay.append(follow)

    def _check(self, groups: Groups, state: States) -> None:
        if any(group.get("differentiable") for group in groups):
            raise errors.ValueError(f"{self._name}: its steps cannot be differentiable")
        _optim.check(self._method, groups, state)

    def _placed(self, tensor: Tensor, parameter: Tensor, name: str) -> Tensor:
        # The next step picks the dtype, which is wider than a 16-bit parameter's.
        return tensor.to(parameter.device)


class SGD(_BuiltIn):
    _method = "SGD"

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        if nesterov and (momentum <= 0 or dampening != 0):
            raise errors.ValueError(
                f"SGD: nesterov needs momentum and no dampening, got {momentum} and {dampening}"
            )
        super().__init__(
            params,
            lr=lr,
            momentum=momentum,
            dampening=dampening,
            weight_decay=weight_decay,
            nesterov=nesterov,
            maximize=maximize,
            foreach=foreach,
            differentiable=differentiable,
            fused=fused,
        )


class Adam(_BuiltIn):
    _method = "Adam"

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            betas=betas,
            eps=eps,
            weight_decay=weight_decay,
            amsgrad=amsgrad,
            maximize=maximize,
            foreach=foreach,
            capturable=capturable,
            differentiable=differentiable,
            fused=fused,
            decoupled_weight_decay=decoupled_weight_decay,
        )


class AdamW(Adam):
    _method = "AdamW"

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params,
            lr,
            betas,
            eps,
            weight_decay,
            amsgrad,
            foreach=foreach,
            maximize=maximize,
            capturable=capturable,
            differentiable=differentiable,
            fused=fused,
            decoupled_weight_decay=True,
        )


class RMSprop(_BuiltIn):
    _method = "RMSprop"

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            momentum=momentum,
            alpha=alpha,
            eps=eps,
            centered=centered,
            weight_decay=weight_decay,
            capturable=capturable,
            foreach=foreach,
            maximize=maximize,
            differentiable=differentiable,
        )


class Adagrad(_BuiltIn):
    _method = "Adagrad"

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            lr_decay=lr_decay,
            eps=eps,
            weight_decay=weight_decay,
            initial_accumulator_value=initial_accumulator_value,
            foreach=foreach,
            maximize=maximize,
            differentiable=differentiable,
            fused=fused,
        )


class LBFGS(_BuiltIn):
    _method = "LBFGS"

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            max_iter=max_iter,
            max_eval=max_iter * 5 // 4 if max_eval is None else max_eval,
            tolerance_grad=tolerance_grad,
            tolerance_change=tolerance_change,
            history_size=history_size,
            line_search_fn=line_search_fn,
            maximize=maximize,
        )

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        return self._step(closure)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        if self.param_groups:
            raise errors.ValueError(f"LBFGS: it takes one group, got {len(self.param_groups) + 1}")
        super().add_param_group(param_group)
