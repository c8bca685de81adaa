"""Eager tensors with reverse-mode autograd, under PyTorch's names."""

import math as _math
from typing import TypeGuard as _TypeGuard

from retape import _C, _types
from retape import _tensor as _tensor
from retape import accelerator as accelerator
from retape import amp as amp
from retape import autograd as autograd
from retape import backends as backends
from retape import cuda as cuda
from retape import distributed as distributed
from retape import distributions as distributions
from retape import errors as errors
from retape import fft as fft
from retape import func as func
from retape import io as io
from retape import linalg as linalg
from retape import nn as nn
from retape import onnx as onnx
from retape import optim as optim
from retape import profiler as profiler
from retape import random as random
from retape import return_types as return_types
from retape import special as special
from retape import testing as testing
from retape import train as train
from retape import utils as utils
from retape import vision as vision
from retape._autocast import autocast as autocast
from retape._autocast import get_autocast_dtype as get_autocast_dtype
from retape._autocast import is_autocast_enabled as is_autocast_enabled
from retape._C import *  # noqa: F403
from retape._compiler.compiled import compile as compile
from retape._limits import finfo as finfo
from retape._limits import iinfo as iinfo
from retape._typed_tensors import BFloat16Tensor as BFloat16Tensor
from retape._typed_tensors import BoolTensor as BoolTensor
from retape._typed_tensors import ByteTensor as ByteTensor
from retape._typed_tensors import CharTensor as CharTensor
from retape._typed_tensors import DoubleTensor as DoubleTensor
from retape._typed_tensors import FloatTensor as FloatTensor
from retape._typed_tensors import HalfTensor as HalfTensor
from retape._typed_tensors import IntTensor as IntTensor
from retape._typed_tensors import LongTensor as LongTensor
from retape._typed_tensors import ShortTensor as ShortTensor
from retape._types import Size as Size
from retape._types import channels_last as channels_last
from retape._types import contiguous_format as contiguous_format
from retape._types import device as device
from retape._types import dtype as dtype
from retape._types import layout as layout
from retape._types import memory_format as memory_format
from retape._types import preserve_format as preserve_format
from retape._types import strided as strided
from retape.autograd import enable_grad as enable_grad
from retape.autograd import inference_mode as inference_mode
from retape.autograd import no_grad as no_grad
from retape.autograd import set_grad_enabled as set_grad_enabled
from retape.backends.cuda import get_float32_matmul_precision as get_float32_matmul_precision
from retape.backends.cuda import set_float32_matmul_precision as set_float32_matmul_precision
from retape.backends.cudnn import (
    are_deterministic_algorithms_enabled as are_deterministic_algorithms_enabled,
)
from retape.backends.cudnn import use_deterministic_algorithms as use_deterministic_algorithms
from retape.errors import OutOfMemoryError as OutOfMemoryError
from retape.func import vmap as vmap
from retape.io import load as load
from retape.io import save as save
from retape.random import get_rng_state as get_rng_state
from retape.random import initial_seed as initial_seed
from retape.random import manual_seed as manual_seed
from retape.random import seed as seed
from retape.random import set_rng_state as set_rng_state
from retape.utils.dlpack import from_dlpack as from_dlpack
from retape.utils.dlpack import to_dlpack as to_dlpack

__version__ = _C._version


def is_tensor(obj: object) -> _TypeGuard[_C.Tensor]:
    return isinstance(obj, _C.Tensor)


e, inf, nan, pi = _math.e, _math.inf, _math.nan, _math.pi
newaxis = None

bool = _types.bool_
uint8 = _types.uint8
int8 = _types.int8
int16 = short = _types.int16
int32 = int = _types.int32
int64 = long = _types.int64
float16 = half = _types.float16
bfloat16 = _types.bfloat16
float32 = float = _types.float32
float64 = double = _types.float64
complex64 = cfloat = _types.complex64
complex128 = cdouble = _types.complex128
