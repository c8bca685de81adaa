"""Recurrent layers and their cells. An absent state stands for zeros."""

from collections.abc import Sequence
from typing import Any

from retape import errors
from retape._C import Tensor, _nn
from retape.nn.modules._arguments import Device, DType
from retape.nn.modules.module import Module
from retape.nn.parameter import Parameter
from retape.nn.utils.rnn import PackedSequence

__all__ = ["GRU", "GRUCell", "LSTM", "LSTMCell", "RNN", "RNNBase", "RNNCell", "RNNCellBase"]

_CELL_WEIGHTS = "weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr"


def _mode_with(nonlinearity: str) -> str:
    if nonlinearity not in ("tanh", "relu"):
        raise errors.ValueError(f"RNN: nonlinearity must be 'tanh' or 'relu', got {nonlinearity!r}")
    return f"RNN_{nonlinearity.upper()}"


def _pair(hx: Sequence[Tensor] | None) -> Sequence[Tensor | None]:
    if isinstance(hx, Tensor) or (hx is not None and len(hx) != 2):
        raise TypeError("an LSTM's state is a pair of tensors, (h, c)")
    return (None, None) if hx is None else hx


class _Recurrent(Module):
    def _add_weights(self, suffixes: list[str], weights: Sequence[Tensor | None]) -> None:
        self._weight_names = [name + suffix for suffix in suffixes for name in _CELL_WEIGHTS]
        for name, weight in zip(self._weight_names, weights, strict=True):
            if weight is not None:
                self.register_parameter(name, Parameter(weight))
        self.reset_parameters()

    def _weights(self) -> list[Tensor | None]:
        return [getattr(self, name, None) for name in self._weight_names]

    def reset_parameters(self) -> None:
        _nn.reset_recurrent(self._weights(), self.hidden_size)


class RNNBase(_Recurrent):
    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        self.mode = mode
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.num_layers = num_layers
        self.bias = bias
        self.batch_first = batch_first
        self.dropout = float(dropout)
        self.bidirectional = bidirectional
        self.proj_size = proj_size
        settings = bias, num_layers, dropout, bidirectional, proj_size
        weights = _nn.make_recurrent(mode, input_size, hidden_size, *settings, device, dtype)
        ways = ("", "_reverse") if bidirectional else ("",)
        self._add_weights(
            [f"_l{layer}{way}" for layer in range(num_layers) for way in ways], weights
        )

    @property
    def all_weights(self) -> list[list[Tensor]]:
        flat, count = self._weights(), len(_CELL_WEIGHTS)
        cells = (flat[first : first + count] for first in range(0, len(flat), count))
        return [[weight for weight in cell if weight is not None] for cell in cells]

    def flatten_parameters(self) -> None:
        """Does nothing: the weights need not lie side by side."""

    def _run(
        self, input: Tensor | PackedSequence, h: Tensor | None, c: Tensor | None
    ) -> tuple[Any, Tensor, Tensor]:
        settings = self.num_layers, self.batch_first, self.dropout, self.bidirectional
        given = input if isinstance(input, PackedSequence) else (input,)
        output, h, c = _nn.recur(self.mode, given, h, c, self._weights(), *settings, self.training)
        return (input._replace(data=output) if isinstance(input, PackedSequence) else output), h, c

    def forward(self, input: Tensor | PackedSequence, hx: Any = None) -> tuple[Any, Any]:
        output, h, _ = self._run(input, hx, None)
        return output, h

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}" + self._changed_settings(
            proj_size=0, num_layers=1, bias=True, batch_first=False, dropout=0, bidirectional=False
        )


class RNN(RNNBase):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        settings = num_layers, bias, batch_first, dropout, bidirectional, 0, device, dtype
        super().__init__(_mode_with(nonlinearity), input_size, hidden_size, *settings)
        self.nonlinearity = nonlinearity


class GRU(RNNBase):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        settings = num_layers, bias, batch_first, dropout, bidirectional, 0, device, dtype
        super().__init__("GRU", input_size, hidden_size, *settings)


class LSTM(RNNBase):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        settings = num_layers, bias, batch_first, dropout, bidirectional, proj_size, device, dtype
        super().__init__("LSTM", input_size, hidden_size, *settings)

    def forward(
        self, input: Tensor | PackedSequence, hx: Sequence[Tensor] | None = None
    ) -> tuple[Any, tuple[Tensor, Tensor]]:
        output, h, c = self._run(input, *_pair(hx))
        return output, (h, c)


class RNNCellBase(_Recurrent):
    def __init__(
        self, mode: str, input_size: int, hidden_size: int, bias: bool, device: Device, dtype: DType
    ) -> None:
        super().__init__()
        self._mode = mode
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.bias = bias
        weights = _nn.make_recurrent(
            mode, input_size, hidden_size, bias, 1, 0, False, 0, device, dtype
        )
        self._add_weights([""], weights)
        if not bias:
            self.register_parameter("bias_ih", None)
            self.register_parameter("bias_hh", None)

    def forward(self, input: Tensor, hx: Any = None) -> Any:
        return _nn.step_cell(self._mode, input, hx, None, self._weights())[0]

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}" + self._changed_settings(bias=True)


class RNNCell(RNNCellBase):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(_mode_with(nonlinearity), input_size, hidden_size, bias, device, dtype)
        self.nonlinearity = nonlinearity

    def extra_repr(self) -> str:
        return super().extra_repr() + self._changed_settings(nonlinearity="tanh")


class GRUCell(RNNCellBase):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__("GRU", input_size, hidden_size, bias, device, dtype)


class LSTMCell(RNNCellBase):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__("LSTM", input_size, hidden_size, bias, device, dtype)

    def forward(self, input: Tensor, hx: Sequence[Tensor] | None = None) -> tuple[Tensor, Tensor]:
        h, c = _pair(hx)
        h, c = _nn.step_cell(self._mode, input, h, c, self._weights())
        return h, c
