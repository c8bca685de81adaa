"""Attention with its projections."""

from retape import errors
from retape._C import Tensor, _nn
from retape.nn.modules._arguments import Device, DType, parameter_if
from retape.nn.modules.linear import Linear
from retape.nn.modules.module import Module

__all__ = ["MultiheadAttention"]


class MultiheadAttention(Module):
    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        if embed_dim <= 0 or num_heads <= 0 or embed_dim % num_heads != 0:
            raise errors.ValueError(
                "MultiheadAttention: embed_dim must be a positive multiple of num_heads, "
                f"got {embed_dim} and {num_heads}"
            )
        self.embed_dim = embed_dim
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.num_heads = num_heads
        self.head_dim = embed_dim // num_heads
        self.dropout = dropout
        self.add_zero_attn = add_zero_attn
        self.batch_first = batch_first

        stacked = self.kdim == self.vdim == embed_dim
        for name, wanted, shape in [
            ("in_proj_weight", stacked, [3 * embed_dim, embed_dim]),
            ("q_proj_weight", not stacked, [embed_dim, embed_dim]),
            ("k_proj_weight", not stacked, [embed_dim, self.kdim]),
            ("v_proj_weight", not stacked, [embed_dim, self.vdim]),
            ("in_proj_bias", bias, [3 * embed_dim]),
            ("bias_k", add_bias_kv, [1, 1, embed_dim]),
            ("bias_v", add_bias_kv, [1, 1, embed_dim]),
        ]:
            self.register_parameter(name, parameter_if(wanted, shape, device, dtype))
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, dtype)
        self._reset_parameters()

    def _weights(self) -> tuple[Tensor | None, ...]:
        apart = self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        return self.in_proj_weight, *apart, self.in_proj_bias, self.bias_k, self.bias_v

    def _reset_parameters(self) -> None:
        _nn.reset_attention(self._weights(), self.out_proj.bias)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """A mask of bools is true where a key is hidden."""
        settings = self.num_heads, self.dropout, self.add_zero_attn, self.batch_first, self.training
        options = key_padding_mask, need_weights, attn_mask, average_attn_weights, is_causal
        heads, shares = _nn.attend(query, key, value, self._weights(), *settings, *options)
        return self.out_proj(heads), shares
