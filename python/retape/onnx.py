"""ONNX models in and out."""

import enum
import os
from collections.abc import Callable, Mapping, Sequence
from typing import IO, Any, NamedTuple, NoReturn, Self

from retape import _C, _types
from retape._C import Tensor
from retape.func import _trees
from retape.nn import Module, Parameter

_Path = str | os.PathLike[str]
_Setting = None | int | float | str | enum.Enum | _types.dtype | _types.device


class ValueInfo(NamedTuple):
    """An input or an output, as the file declares it. A dynamic dim is its name, or None."""

    name: str
    dtype: _types.dtype | None
    shape: tuple[int | str | None, ...] | None


class _Graph:
    """The nodes of a model and the places of its weights. It never changes, so copies share it."""

    def __init__(self, loaded: tuple[Any, ...]) -> None:
        self.capsule, self.serial, self.signature, inputs, outputs, weights = loaded
        self.inputs = tuple(ValueInfo(*each) for each in inputs)
        self.outputs = tuple(ValueInfo(*each) for each in outputs)
        self.paths: list[list[str]] = [name.split(".") for name, *_ in weights]

    def _watched_parts(self) -> tuple[int]:
        return (self.serial,)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("an ONNX model cannot be pickled; save its state_dict, or export it")


class Weights(Module):
    """Holds the weights whose names start alike, such as "fc.weight" and "fc.bias"."""


class Model(Module):
    """A model from an ONNX file, as `load` gives it.

    It takes its inputs in order or by name, and returns its output, or a tuple of several.
    """

    def __init__(self, loaded: tuple[Any, ...]) -> None:
        super().__init__()
        self._graph = _Graph(loaded)
        # A name may be that of a method, so it goes past the checks of register_parameter.
        for name, tensor, is_parameter, is_persistent in loaded[-1]:
            *parents, last = name.split(".")
            owner: Any = self
            for parent in parents:
                owner = owner._modules.setdefault(parent, Weights())
            if is_parameter:
                owner._parameters[last] = Parameter(tensor.detach())
            else:
                owner._buffers[last] = tensor
            if not is_persistent:
                owner._non_persistent_buffers_set.add(last)

    @property
    def inputs(self) -> tuple[ValueInfo, ...]:
        """The names, dtypes and shapes of the inputs."""
        return self._graph.inputs

    @property
    def outputs(self) -> tuple[ValueInfo, ...]:
        """The names, dtypes and shapes of the outputs."""
        return self._graph.outputs

    def forward(self, /, *inputs: Tensor, **named: Tensor) -> Any:
        weights = [self._weight(path) for path in self._graph.paths]
        given = [*inputs, *named.values()]
        results = _C._onnx.run(self._graph.capsule, weights, given, named)
        return results[0] if len(results) == 1 else results

    def extra_repr(self) -> str:
        return str(self._graph.signature)

    def _weight(self, path: list[str]) -> Any:
        owner: Any = self
        for parent in path[:-1]:
            owner = owner._modules[parent]
        for held in owner._parameters, owner._buffers:
            if path[-1] in held:
                return held[path[-1]]
        return getattr(owner, path[-1])  # as a parametrisation computes it


def _names(option: str, names: Sequence[str] | None) -> Sequence[str]:
    if isinstance(names, str):
        raise TypeError(f"{option} is a list of names, not a string")
    return names or ()


def load(
    f: _Path | IO[bytes],
    *,
    outputs: Sequence[str] | None = None,
    parameters: Sequence[str] | None = None,
) -> Model:
    """Reads a model as a module. One error lists all that is not supported.

    `outputs` names the values that it returns in place of the file's outputs, and `parameters`
    the initializers that are trained although they look like constants.
    """
    source = (f.read(), False) if hasattr(f, "read") else (os.fsencode(f), True)
    chosen = _names("outputs", outputs), _names("parameters", parameters)
    return Model(_C._onnx.load(*source, *chosen))


def export(
    model: Callable[..., Any],
    args: Any,
    f: _Path | IO[bytes],
    dynamic_batch: bool = False,
    *,
    kwargs: Mapping[str, Any] | None = None,
    batch_dims: Sequence[int | None] | None = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
) -> None:
    """Calls a module or a function a few times, and writes the ops that it runs as an ONNX file.

    The tensors in `args` and `kwargs` become the inputs, and those in the result the outputs. A
    module is in eval mode meanwhile, and its weights keep their names. If the file could differ
    from the model, this raises ValueError, and an older file stays as it was.
    """
    arguments = args if isinstance(args, tuple) else (args,), dict(kwargs or {})

    examples = _trees.tensors_of(arguments)
    for leaf in _trees.leaves_of(arguments):
        if not isinstance(leaf, Tensor | _Setting):
            raise TypeError(
                f"onnx.export: an argument of type {type(leaf).__module__}.{type(leaf).__name__} "
                "could hide values that the file would keep; pass retape's tensors, numbers and "
                "strings, in tuples, lists and dicts"
            )

    def call(inputs: tuple[Tensor, ...]) -> list[Tensor]:
        positional, named = _trees.filled(arguments, inputs)
        try:
            result = model(*positional, **named)
        except Exception as error:
            shapes = [tuple(x.shape) for x in inputs]
            if shapes != [tuple(x.shape) for x in examples]:
                error.add_note(f"dynamic_batch tried the shapes {shapes}; is batch_dims right?")
            raise
        leaves = [leaf for leaf in _trees.leaves_of(result) if leaf is not None]
        return _trees.only_tensors(leaves, "onnx.export: the result")

    module = model if isinstance(model, Module) else getattr(model, "__self__", None)
    module = module if isinstance(module, Module) else Module()
    modes = [(each, each.training) for each in module.modules()]
    try:
        module.eval()
        data = _C._onnx.export(
            call,
            examples,
            module.named_parameters(),
            module.named_buffers(),
            dynamic_batch,
            batch_dims or (),
            _names("input_names", input_names),
            _names("output_names", output_names),
        )
    finally:
        for each, was_training in modes:
            each.training = was_training
    if hasattr(f, "write"):
        f.write(data)
    else:
        _C._files.write_file(os.fsencode(f), data)


def supported_operators() -> list[str]:
    """The names of the operators that `load` supports, in alphabetical order."""
    names: list[str] = _C._onnx.supported_operators()
    return names
