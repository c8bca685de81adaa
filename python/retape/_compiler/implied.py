"""The attributes that code can read without naming them."""

from retape._C import Tensor
from retape._compiler.bytecode import ANY_NAME

_STEPS = "*step"  # among the mentioned names, it says that an optimiser's state may be used
_CONSTRUCTORS = {"__init__", "__new__", "__post_init__"}
# What the interpreter and retape look up in a class, without the user's code naming it.
IMPLICIT = frozenset(
    {name for cls in (int, float, list, set, Tensor) for name in dir(cls) if name.startswith("__")}
    | {f"__{name}__" for name in "call copy deepcopy delete enter exit get getattr".split()}
    | {f"__{name}__" for name in "instancecheck missing next set setstate".split()}
    | {f"__i{name}__" for name in "floordiv lshift matmul mod pow rshift truediv".split()}
    | {"backward", "forward", "setup_context"}
)
NEVER_CALLED = _CONSTRUCTORS | {
    f"__{name}__"
    for name in "abstractmethods annotations annotate_func dict doc firstlineno init_subclass "
    "module parameters slots static_attributes weakref".split()
}
# Code that mentions one of these can read more than it names.
IMPLIED = {
    **dict.fromkeys(
        "__dict__ __getattribute__ __getstate__ asdict astuple attrgetter dir getmembers "
        "methodcaller vars".split(),
        (ANY_NAME,),
    ),
    **dict.fromkeys(["__class__", "replace"], tuple(_CONSTRUCTORS)),
    **dict.fromkeys(["get_last_lr", "get_lr"], ("param_groups",)),
    **dict.fromkeys(["load_state_dict", "state_dict"], ("param_groups", _STEPS)),
    "step": (_STEPS,),
}
