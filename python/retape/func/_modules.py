"""A module as a function of its parameters."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from retape import errors
from retape._C import Tensor, _scopes, _transforms
from retape.nn.modules._members import join
from retape.nn.modules.module import Module

_State: TypeAlias = Mapping[str, Tensor]


def _merged(states: _State | Sequence[_State]) -> _State:
    if isinstance(states, Mapping):
        return states
    merged = {name: tensor for state in states for name, tensor in state.items()}
    if len(merged) < sum(map(len, states)):
        raise errors.ValueError("functional_call: two of the dicts have a name in common")
    return merged


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: _State | Sequence[_State],
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Calls the module with these tensors in the place of its parameters and buffers.

    The others stay, unless `strict` asks for all. With `tie_weights`, one tensor serves all the
    names of a tied parameter. A name that the module lacks is an error.
    """
    state = _merged(parameter_and_buffer_dicts)
    slots = {
        join(path, name): (vars(owner), name, tensor)
        for path, owner in module.named_modules(remove_duplicate=False)
        for name, tensor in (*owner._present("parameter"), *owner._present("buffer"))
    }
    if unknown := [name for name in state if name not in slots]:
        raise errors.ValueError(f"functional_call: the module has no parameter or buffer {unknown}")

    given = dict(state)
    if tie_weights:
        names_by_tensor: dict[int, str] = {}
        for name in state:
            first = names_by_tensor.setdefault(id(slots[name][2]), name)
            if state[first] is not state[name]:
                raise errors.ValueError(
                    f"functional_call: '{first}' and '{name}' are tied, but are given different "
                    "tensors; give only one of them, as dict(module.named_parameters()) does"
                )
        for name, (_, _, tensor) in slots.items():
            if id(tensor) in names_by_tensor:
                given[name] = state[names_by_tensor[id(tensor)]]
    if strict and (missing := [name for name in slots if name not in given]):
        raise errors.ValueError(f"functional_call: strict is set, but {missing} are not given")

    _scopes.enter_functional_call()
    try:
        for path, tensor in given.items():
            members, name, _ = slots[path]
            members[name] = tensor
        return module(*(args if isinstance(args, tuple) else (args,)), **(kwargs or {}))
    finally:
        for path, tensor in given.items():
            members, name, _ = slots[path]
            # A forward that assigns to a buffer means the one that it was given.
            if members.get(name) is not tensor and path in state and isinstance(state, dict):
                state[path] = members[name]
        for path in given:
            members, name, original = slots[path]
            members[name] = original
        _scopes.leave_functional_call()


def _stacked(states: list[dict[str, Any]]) -> dict[str, Tensor]:
    if any(state.keys() != states[0].keys() for state in states):
        raise errors.ValueError("stack_module_state: the modules' tensors have different names")
    return {name: _transforms.stack_members(name, [s[name] for s in states]) for name in states[0]}


def stack_module_state(models: Sequence[Module]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The parameters and the buffers of an ensemble, each stacked along a new dim 0."""
    if len({(type(model), model.training) for model in models}) != 1:
        raise errors.ValueError("stack_module_state: it needs modules of one type and in one mode")
    parameters = _stacked([dict(model.named_parameters()) for model in models])
    return parameters, _stacked([dict(model.named_buffers()) for model in models])
