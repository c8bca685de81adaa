"""Functions of a model's parameters."""

from retape.nn.utils.clip_grad import clip_grad_norm_ as clip_grad_norm_
from retape.nn.utils.clip_grad import clip_grad_value_ as clip_grad_value_
