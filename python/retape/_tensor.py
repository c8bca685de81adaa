"""Tensor's side of Python's protocols, and the other methods that are plainer in Python."""

from __future__ import annotations

import copy
import copyreg
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from retape import _C, _copies, _typed_tensors, _types, autograd, errors
from retape._C import Tensor
from retape._streams import Stream, address_of
from retape._types import DeviceLike, dtype, layout
from retape.autograd import Node
from retape.nn.parameter import Parameter
from retape.utils import dlpack
from retape.utils.hooks import RemovableHandle

_Function = TypeVar("_Function", bound=Callable[..., object])


def _method(function: _Function) -> _Function:
    function.__qualname__ = f"Tensor.{function.__name__}"
    setattr(Tensor, function.__name__, function)
    return function


def _add(name: str, value: object) -> None:
    setattr(Tensor, name, value)


_add("__module__", "retape")


@_method
def __init__(self: Tensor, *args: Any, device: DeviceLike | None = None) -> None:
    """Tensor(2, 3) or Tensor([1, 2]), in the default dtype. Tensor(other) keeps other's dtype."""
    if len(args) == 1 and isinstance(args[0], Tensor):
        _C._initialize(self, args[0].to(device))
    else:
        _C._initialize(self, _typed_tensors.construct(_C.get_default_dtype(), device, *args))


def _init_subclass(cls: type[Tensor], /, **kwargs: Any) -> None:
    super(Tensor, cls).__init_subclass__(**kwargs)
    for name in {"__torch_function__", "__torch_dispatch__"} & vars(cls).keys():
        raise TypeError(f"{cls.__name__}: ops never call {name}, so it would be ignored")


_add("__init_subclass__", classmethod(_init_subclass))


def _grad_fn(self: Tensor) -> Node | None:
    return Node._of(_C._autograd.node_of(self))


def _layout(self: Tensor) -> layout:
    return _types.strided


def _type(self: Tensor, dtype: dtype | str | type[Any] | None = None) -> Any:
    """The name of the tensor's type, or the tensor converted to the one given."""
    if dtype is None:
        return self._type_name()
    if isinstance(dtype, _typed_tensors.TensorType):
        return self.to("cpu", dtype.dtype)
    if dtype is Tensor:
        return self.to("cpu", _C.get_default_dtype())
    if not isinstance(dtype, str):
        return self.to(dtype)
    library, _, name = dtype.replace(".cuda.", ".").partition(".")
    for candidate in _types.DTYPES if library in ("retape", "torch") else ():
        if _C.empty(0, dtype=candidate)._type_name() == f"retape.{name}":
            return self.to("cuda" if ".cuda." in dtype else "cpu", candidate)
    raise errors.ValueError(f"type: there is no tensor type '{dtype}'")


_add("grad_fn", property(_grad_fn))
_add("layout", property(_layout))
_add("type", _type)


@_method
def record_stream(self: Tensor, stream: Stream) -> None:
    """Keeps its memory from being reused until `stream` is done with it too."""
    _C._cuda.record_stream(self, *address_of(stream))


# ---- Autograd


@_method
def backward(
    self: Tensor,
    gradient: Tensor | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Any = None,
) -> None:
    if inputs is None:
        self._backward(gradient, retain_graph, create_graph)
    else:
        autograd.backward(self, gradient, retain_graph, create_graph, inputs=inputs)


@_method
def register_hook(self: Tensor, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
    """Backward calls `hook(grad)`, which may return a replacement."""
    return RemovableHandle(_C._callbacks.add_grad_hook(self, hook))


@_method
def register_post_accumulate_grad_hook(
    self: Tensor, hook: Callable[[Tensor], None]
) -> RemovableHandle:
    """Backward calls `hook(self)` once it has added to this leaf's .grad."""
    return RemovableHandle(_C._callbacks.add_leaf_hook(self, hook))


# ---- As a number


@_method
def __int__(self: Tensor) -> int:
    return int(self.item())


@_method
def __float__(self: Tensor) -> float:
    return float(self.item())


@_method
def __complex__(self: Tensor) -> complex:
    return complex(self.item())


@_method
def __index__(self: Tensor) -> int:
    if self.numel() != 1 or self.is_floating_point() or self.is_complex():
        raise TypeError("only an integer tensor of one element can be an index")
    return int(self.item())


@_method
def __format__(self: Tensor, format_spec: str) -> str:
    if self.ndim == 0:
        return format(self.item(), format_spec)
    return object.__format__(self, format_spec)


# ---- As a container


@_method
def __iter__(self: Tensor) -> Iterator[Tensor]:
    if self.ndim == 0:
        raise TypeError("iteration over a 0-d tensor")
    return (self.select(0, row) for row in range(len(self)))


@_method
def __reversed__(self: Tensor) -> Tensor:
    return self.flip(0) if self.ndim > 0 else self


@_method
def __contains__(self: Tensor, element: Any) -> bool:
    return bool(self.eq(element).any())


@_method
def __delitem__(self: Tensor, index: Any) -> None:
    raise TypeError("a tensor's elements cannot be deleted")


# ---- Copying and pickling


def _unpickle(
    cls: type[Tensor],
    data: bytes,
    sizes: tuple[int, ...],
    order: list[int],
    dtype: dtype,
    device: DeviceLike,
    requires_grad: bool,
    place: _copies.Place | None = None,
) -> Tensor:
    """`sizes` and `data` are the tensor's once permuted by `order`. Pickles name this function."""
    stored = _C._from_bytes(data, sizes, dtype).to(device)
    values = stored.permute([*map(order.index, range(len(order)))])
    return _as_instance(cls, values, requires_grad, place)


def _as_instance(
    cls: type[Tensor], values: Tensor, requires_grad: bool, place: _copies.Place | None = None
) -> Tensor:
    tensor: Tensor = copyreg.__newobj__(cls)  # type: ignore[attr-defined]
    _C._initialize(tensor, values)
    if place is not None:
        place.take(tensor)
    return tensor.requires_grad_(requires_grad)


@_method
def __reduce__(self: Tensor) -> tuple[Any, ...]:
    place = _copies.place_of(self, _copies.being_pickled)
    order = sorted(range(self.ndim), key=self.stride, reverse=True)
    stored = self.detach().permute(order)
    values = (stored._to_bytes(), tuple(stored.shape), order, self.dtype, self.device)
    return _unpickle, (type(self), *values, self.requires_grad, place), vars(self) or None


@_method
def __copy__(self: Tensor) -> Tensor:
    result = _as_instance(type(self), self, self.requires_grad)
    vars(result).update(vars(self))
    return result


@_method
def __deepcopy__(self: Tensor, memo: dict[int, Any]) -> Tensor:
    if not self.is_leaf:
        raise errors.AutogradError("deepcopy: only a leaf can be copied; use detach() or clone()")
    place = _copies.place_of(self, memo)
    result = _as_instance(type(self), self.detach().clone(), self.requires_grad, place)
    memo[id(self)] = result
    # A copied model would add its first gradients to those of the original.
    if not isinstance(self, Parameter):
        result.grad = copy.deepcopy(self.grad, memo)
    vars(result).update(copy.deepcopy(vars(self), memo))
    return result


# ---- NumPy and DLPack


class _ArrayOwner:
    """Shows NumPy a tensor's memory, and keeps it for as long as the array lives."""

    def __init__(self, values: Tensor) -> None:
        self.values = values
        self.__array_interface__ = {
            "version": 3,
            "shape": tuple(values.shape),
            "strides": tuple(stride * values.itemsize for stride in values.stride()),
            "typestr": f"={values.dtype._kind}{values.itemsize}",
            "data": (values.data_ptr(), values._is_read_only),
        }


@_method
def numpy(self: Tensor, *, force: bool = False) -> Any:
    """An array on the same memory. `force` first detaches the tensor and copies it to the CPU."""
    import numpy

    if self.dtype is _types.bfloat16:
        raise errors.DTypeError("numpy: NumPy has no bfloat16; use float() first")
    if not force and not self.is_cpu:
        raise TypeError(f"numpy: the tensor is on {self.device}; use cpu() first")
    if not force and self.requires_grad and _C.is_grad_enabled():
        raise errors.AutogradError("numpy: the tensor requires grad; use detach().numpy()")
    if not force and _C._transforms.has_tangent(self):
        raise errors.AutogradError("numpy: the tensor has a tangent; use detach().numpy()")
    owner = _ArrayOwner(self.detach().cpu())
    if self.numel() == 0:
        return numpy.empty(self.shape, owner.__array_interface__["typestr"])
    return numpy.asarray(owner)


@_method
def __array__(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Any:
    array = numpy(self)
    result = array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))
    if copy is False and result is not array:
        raise ValueError(f"a {self.dtype} tensor cannot be shown as {result.dtype} without a copy")
    return result


@_method
def __array_wrap__(self: Tensor, array: Any, *context: Any) -> Tensor:
    return _C.as_tensor(array)


# Makes `array + tensor` and `numpy.float32(2) * tensor` call the tensor's operator.
_add("__array_priority__", 1000)


@_method
def __dlpack__(
    self: Tensor,
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    return dlpack._export(self, stream, max_version, dl_device, copy)


@_method
def __dlpack_device__(self: Tensor) -> tuple[int, int]:
    return dlpack._device_code(self.device)
