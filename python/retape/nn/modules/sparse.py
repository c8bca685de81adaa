"""Tables of rows."""

from typing import Self

from retape import errors
from retape._C import Tensor, _nn
from retape.nn import functional as F
from retape.nn.modules._arguments import Device, DType, parameter
from retape.nn.modules.module import Module
from retape.nn.parameter import Parameter

__all__ = ["Embedding"]


class Embedding(Module):
    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        shape = num_embeddings, embedding_dim
        if sparse:
            raise errors.ValueError("Embedding: there are no sparse gradients")
        if padding_idx is not None and not -num_embeddings <= padding_idx < num_embeddings:
            raise errors.IndexError(
                f"Embedding: padding_idx {padding_idx} is out of range for {num_embeddings} rows"
            )
        if _weight is not None and _weight.shape != shape:
            raise errors.ShapeError(
                f"Embedding: expected shape {shape}, got {tuple(_weight.shape)}"
            )
        self.num_embeddings = num_embeddings
        self.embedding_dim = embedding_dim
        self.padding_idx = None if padding_idx is None else padding_idx % num_embeddings
        self.max_norm = max_norm
        self.norm_type = norm_type
        self.scale_grad_by_freq = scale_grad_by_freq
        self.sparse = sparse
        self.weight = Parameter(
            parameter(shape, device, dtype) if _weight is None else _weight, not _freeze
        )
        if _weight is None:
            self.reset_parameters()

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
    ) -> Self:
        settings = padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse
        return cls(embeddings.size(0), embeddings.size(-1), *settings, embeddings, freeze)

    def reset_parameters(self) -> None:
        _nn.reset_embedding(self.weight, self.padding_idx)

    def forward(self, input: Tensor) -> Tensor:
        return F.embedding(
            input,
            self.weight,
            self.padding_idx,
            self.max_norm,
            self.norm_type,
            self.scale_grad_by_freq,
        )

    def extra_repr(self) -> str:
        return f"{self.num_embeddings}, {self.embedding_dim}" + self._changed_settings(
            padding_idx=None, max_norm=None, norm_type=2, scale_grad_by_freq=False
        )
