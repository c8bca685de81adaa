"""Decides, once for each class, function and module, how a compiled function watches it.

An attribute of the user's own objects, classes and modules is watched only if some code that the
call can reach mentions its name. So a trainer's loader, log or counter does not matter to its step.
"""

import argparse
import enum
import functools
import importlib.util
import pathlib
import random
import sys
import types
from typing import Any

from retape import _types
from retape._compiler import origins, parts, results
from retape._compiler.bytecode import ANY_NAME, names_in
from retape._compiler.implied import IMPLICIT, IMPLIED, NEVER_CALLED
from retape._compiler.origins import Origin
from retape._compiler.parts import Parts
from retape._compiler.plan import Attributes, Kind, Plan
from retape.amp import GradScaler
from retape.distributions._built_in import BuiltIn
from retape.nn import Module
from retape.nn.modules._hooks import Hooks
from retape.optim import Optimizer
from retape.optim._built_in import _BuiltIn

_MOST_PLANS = 4096

# Caches that change nothing in what their owners do.
_IGNORED: dict[type, tuple[str, ...]] = {
    Module: ("_is_checked", "_item_names"),
    Optimizer: ("_loaded_settings", "_taken", "_was_rescheduled"),
    _BuiltIn: ("_native", "param_groups", "state"),  # python/src/compile/optimizers.cpp has these
    functools.cached_property: ("lock",),
}


def _impure(name: str) -> Plan:
    return Plan(refusal=f"it can reach {name}, whose results or effects a replay would miss")


def _imported(imports: tuple[tuple[int, str], ...], function: Any) -> tuple[object, ...]:
    package = function.__globals__.get("__package__")
    names = [
        importlib.util.resolve_name("." * level + name, package)
        for level, name in imports
        if package or not level
    ]
    return tuple(
        sys.modules.get(name) for full in names for name in (origins.package_of(full), full)
    )


class Survey:
    """It belongs to one compiled function, and keeps alive whatever that watches by address."""

    def __init__(self, own_package: str) -> None:
        self.mentioned: set[str] = set()
        self._own_package = own_package
        self._kept: list[tuple[object, Plan]] = []
        self._meets_foreign_code = False

    # ---- What the extension module asks

    def of_instances(self, cls: type) -> Plan | None:
        return self._keep(cls, self._plan_instances(cls))

    def of_constant(self, value: Any) -> Plan | None:
        if origins.is_impure_member(value):
            return self._keep(value, _impure(value.__name__))
        if isinstance(value, type):
            return self._keep(value, self._plan_class(value))
        if isinstance(value, types.ModuleType):
            return self._keep(value, self._plan_module(value))
        if not isinstance(value, types.BuiltinFunctionType):
            return self._keep(value, Plan())
        self._mention(value.__name__)
        module = value.__module__ or "builtins"
        origin = self._noted(origins.origin_of(origins.scope_of(module), self._own_package))
        is_opaque = origin in (Origin.IMPURE, Origin.USER)
        return self._keep(value, _impure(f"{module}.{value.__name__}") if is_opaque else Plan())

    def of_function(self, function: types.FunctionType) -> Plan | None:
        code, scope = function.__code__, function.__globals__
        origin = self._noted(origins.origin_of(scope, self._own_package))
        if origin is Origin.IMPURE or origins.is_impure_member(function):
            return self._keep(code, _impure(f"{scope['__name__']}.{function.__qualname__}"))
        if origin is not Origin.USER:
            self._mention(*IMPLIED.keys() & {code.co_name})
            return self._keep(code, Plan(names=code.co_freevars))
        variables, attributes, imports = names_in(code)
        self._mention(*attributes)
        imported = functools.partial(_imported, imports) if imports else None
        return self._keep(
            code, Plan(is_users=True, parts=imported, names=code.co_freevars + variables)
        )

    def form_of(self, result: object, reached: set[int]) -> results.Form | str:
        return results.form_of(result, reached)

    def random_states(self) -> object:
        """A library whose code is not watched may draw from the global generators."""
        if not self._meets_foreign_code:
            return None
        numpy = sys.modules.get("numpy.random")
        return random.getstate(), numpy and repr(numpy.get_state(legacy=False))

    # ---- Planning

    def _keep(self, subject: object, plan: Plan) -> Plan | None:
        if len(self._kept) >= _MOST_PLANS:
            return None
        self._kept.append((subject, plan))
        return plan

    def _mention(self, *names: str) -> None:
        self.mentioned.update(names, *(IMPLIED.get(name, ()) for name in names))

    def _noted(self, origin: Origin) -> Origin:
        if origin is Origin.FOREIGN:
            self._meets_foreign_code = True
            self._mention(ANY_NAME)
        return origin

    def _origins(self, cls: type) -> dict[type, Origin]:
        return {base: origins.origin_of_class(base, self._own_package) for base in cls.__mro__}

    def _plan_module(self, module: types.ModuleType) -> Plan:
        origin = self._noted(origins.origin_of(vars(module), self._own_package))
        if origin is Origin.USER:
            return Plan(is_users=True, names=frozenset({"__getattr__"}))
        if origin is Origin.IMPURE:
            return _impure(f"the module {module.__name__}")
        if names := origins.IMPURE_IN.get(module.__name__):
            return Plan(parts=functools.partial(_check_names, names, self.mentioned))
        return Plan()

    def _plan_class(self, cls: type) -> Plan:
        bases = self._origins(cls)
        if self._noted(bases[cls]) is Origin.IMPURE:
            return _impure(f"{cls.__module__}.{cls.__qualname__}")
        if bases[cls] is not Origin.USER:
            self._mention(*IMPLIED.keys() & {"__class__" if cls is type else cls.__name__})
            return Plan()
        # A library's methods call those that the user has overridden.
        inherited = {n for base, of in bases.items() if of is not Origin.USER for n in vars(base)}
        own = [
            item for base, of in bases.items() if of is Origin.USER for item in vars(base).items()
        ]
        return Plan(
            is_users=True,
            names=(IMPLICIT | inherited) - NEVER_CALLED,
            class_methods=tuple(name for name, value in own if isinstance(value, classmethod)),
        )

    def _plan_instances(self, cls: type) -> Plan:
        bases = self._origins(cls)
        is_users = self._noted(bases[cls]) is Origin.USER
        if cls is Hooks:
            return Plan(Kind.HOOKS, refusal="it can reach a module that has a hook")
        if issubclass(cls, BuiltIn):
            return Plan(refusal="it can reach a distribution; make that inside the function")
        if parts.is_constant(cls) or issubclass(cls, enum.Enum | _types._Constant):
            return Plan(Kind.CONSTANT, is_users=is_users)
        if watched := getattr(cls, "_watched_parts", None):
            named = Attributes.NONE if issubclass(cls, Module) else Attributes.NAMED
            return Plan(attributes=named, parts=watched)
        if issubclass(cls, pathlib.PurePath) and not is_users:
            return Plan(Kind.OBJECT, parts=functools.partial(_path, self.mentioned))
        native = origins.native_base(cls)
        try:
            own_parts = parts.parts_of(native)
        except KeyError:
            name = f"{cls.__module__}.{cls.__qualname__}".removeprefix("builtins.")
            return Plan(refusal=f"it can reach a {name}, which cannot be watched")
        if Origin.IMPURE in bases.values():
            return _impure(f"a {cls.__module__}.{cls.__qualname__}")
        if issubclass(cls, GradScaler):
            return Plan(is_users=is_users, parts=GradScaler.__getstate__)
        if slots := parts.slots_of(cls, native):
            own_parts = functools.partial(_with_slots, own_parts, slots)
        # A library's methods read attributes whose names are not looked for.
        is_plain = all(
            origin is Origin.USER or base.__module__ in ("abc", "builtins", "typing")
            for base, origin in bases.items()
            if base is not argparse.Namespace
        )
        kind = Kind.OBJECT if native is object else Kind.VALUE
        return Plan(
            Kind.OPTIMIZER if issubclass(cls, _BuiltIn) else kind,
            Attributes.NAMED if is_plain else Attributes.ALL,
            is_users,
            parts=own_parts,
            ignored=tuple(name for base in bases for name in _IGNORED.get(base, ())),
        )


def _check_names(impure: set[str], mentioned: set[str], module: types.ModuleType) -> object:
    found = impure & mentioned
    return _impure(f"{module.__name__}.{min(found)}").refusal if found else None


def _path(mentioned: set[str], path: pathlib.PurePath) -> object:
    found = origins.IMPURE_IN_PATH & mentioned
    return _impure(f"a path's {min(found)}").refusal if found else (str(path),)


def _with_slots(own: Parts | None, slots: list[Any], value: object) -> object:
    found = own(value) if own else None
    return found if isinstance(found, str) else (found, parts.slot_values(slots, value))
