"""Loss scaling for float16."""

from collections.abc import Mapping
from typing import Any, SupportsFloat

from retape import _dotted, errors
from retape._C import Tensor, _optim
from retape.optim import Optimizer


class GradScaler:
    """Keeps small gradients from rounding to zero, and skips steps in which large ones overflow.

    It works on any device, so `device` is ignored.
    """

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 65536.0,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        self._enabled = enabled
        self._state: dict[str, Any] = {}
        self._change(
            scale=init_scale,
            growth_factor=growth_factor,
            backoff_factor=backoff_factor,
            growth_interval=growth_interval,
            _growth_tracker=0,
        )
        # By the id of each optimiser, since the last update.
        self._is_finite: dict[int, bool] = {}
        self._stepped: set[int] = set()

    def _change(self, **changes: Any) -> None:
        _optim.check_scale(self._state | changes)
        self._state |= changes

    def scale(self, outputs: Any) -> Any:
        """Takes a tensor, or a list or tuple of them."""
        if not self._enabled:
            return outputs
        if isinstance(outputs, Tensor):
            return _optim.scale(self._state, outputs)
        return (tuple if isinstance(outputs, tuple) else list)(map(self.scale, outputs))

    def unscale_(self, optimizer: Optimizer) -> None:
        if not self._enabled:
            return
        if id(optimizer) in self._is_finite:
            raise errors.ValueError(
                "GradScaler: this optimiser's gradients are unscaled already; call update() first"
            )
        parameters = [p for group in optimizer.param_groups for p in group["params"]]
        self._is_finite[id(optimizer)] = _optim.unscale(self._state, parameters)

    def step(self, optimizer: Optimizer, *args: Any, **kwargs: Any) -> Any:
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if "closure" in kwargs or any(map(callable, args)):
            raise errors.ValueError("GradScaler: a closure's gradients would not be unscaled")
        if id(optimizer) in self._stepped:
            raise errors.ValueError(
                "GradScaler: this optimiser has stepped already; call update() first"
            )
        if id(optimizer) not in self._is_finite:
            self.unscale_(optimizer)
        result = optimizer.step(*args, **kwargs) if self._is_finite[id(optimizer)] else None
        self._stepped.add(id(optimizer))
        return result

    def update(self, new_scale: SupportsFloat | None = None) -> None:
        if not self._enabled:
            return
        if new_scale is not None:
            self._change(scale=float(new_scale))
        elif self._is_finite:
            _optim.advance_scale(self._state, all(self._is_finite.values()))
        else:
            raise errors.ValueError("GradScaler: update() comes after step(optimizer)")
        self._is_finite.clear()
        self._stepped.clear()

    def is_enabled(self) -> bool:
        return self._enabled

    def get_scale(self) -> float:
        return float(self._state["scale"]) if self._enabled else 1.0

    def get_growth_factor(self) -> float:
        return float(self._state["growth_factor"])

    def set_growth_factor(self, new_factor: float) -> None:
        self._change(growth_factor=new_factor)

    def get_backoff_factor(self) -> float:
        return float(self._state["backoff_factor"])

    def set_backoff_factor(self, new_factor: float) -> None:
        self._change(backoff_factor=new_factor)

    def get_growth_interval(self) -> int:
        return int(self._state["growth_interval"])

    def set_growth_interval(self, new_interval: int) -> None:
        self._change(growth_interval=new_interval)

    def state_dict(self) -> dict[str, Any]:
        return dict(self._state) if self._enabled else {}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        if not self._enabled:
            return
        if missing := [name for name in self._state if name not in state_dict]:
            raise errors.ValueError(
                f"GradScaler: the saved state lacks {missing}, as that of a disabled scaler does"
            )
        self._change(**{name: _dotted.with_numbers(state_dict[name]) for name in self._state})
