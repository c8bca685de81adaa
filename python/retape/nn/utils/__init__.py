"""Functions of a model's parameters, and batches of sequences."""

from retape.nn.utils import parametrizations as parametrizations
from retape.nn.utils import parametrize as parametrize
from retape.nn.utils import rnn as rnn
from retape.nn.utils.clip_grad import clip_grad_norm_ as clip_grad_norm_
from retape.nn.utils.clip_grad import clip_grad_value_ as clip_grad_value_
from retape.nn.utils.convert_parameters import parameters_to_vector as parameters_to_vector
from retape.nn.utils.convert_parameters import vector_to_parameters as vector_to_parameters
from retape.nn.utils.spectral_norm import remove_spectral_norm as remove_spectral_norm
from retape.nn.utils.spectral_norm import spectral_norm as spectral_norm
from retape.nn.utils.weight_norm import remove_weight_norm as remove_weight_norm
from retape.nn.utils.weight_norm import weight_norm as weight_norm
