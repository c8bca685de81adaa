"""A default that Python spells out has the value that the C++ headers give it.

The fields of an options struct reach the functions' signatures by themselves. What is compared here
is the rest: the constructors of layers, optimisers and schedules, and C++ default arguments.
"""

import ast
import inspect
import re
from collections import defaultdict
from pathlib import Path

import pytest

import retape as rt
from retape.utils import data

ROOT = Path(__file__).parents[2]
MODULES = [rt.fft, rt, rt.Tensor, rt.linalg, rt.nn, rt.nn.functional, rt.nn.init, rt.nn.utils]
MODULES += [rt.optim, rt.optim.lr_scheduler, rt.amp, data]

# C++'s names for parameters that Python calls otherwise.
CPP_NAMES = {"p": "probability", "dim": "along", "start_dim": "first", "end_dim": "last"}
# Python's spellings of C++'s values.
CPP_VALUES = {("padding_mode", "zeros"): "constant", ("activation", rt.nn.functional.relu): "relu"}


def read_headers():
    """The text of each layer's public headers, without comments or line breaks."""
    for layer in ["core", "ops", "nn", "optim", "data"]:
        for path in sorted((ROOT / layer / "include").rglob("*.h")):
            yield layer, " ".join(re.sub(r"//.*", "", path.read_text()).split())


HEADERS = list(read_headers())
ASSIGNMENT = re.compile(r"(\w+) = (\{[^{}]*\}|[^,;]+)")
STRUCTS = {
    (layer == "nn", name): dict(ASSIGNMENT.findall(body))
    for layer, text in HEADERS
    for name, body in re.findall(r"struct (\w+Options) \{(.*?); \};", text)
}


def fields_of(struct, in_nn):
    """retape::nn has structs of the same names as retape's, which hide those."""
    is_own = in_nn and not struct.startswith("retape::")
    name = re.sub(r"\ddOptions", "Options", struct.split("::")[-1])
    return STRUCTS.get((is_own, name)) or STRUCTS.get((False, name), {})


def value_of(text, in_nn):
    """The Python value of a C++ default, or None if it is empty or computed."""
    if taken := re.fullmatch(r"([\w:]+Options)\(\)\.(\w+)", text):
        return value_of(fields_of(taken[1], in_nn)[taken[2]], in_nn)
    if enum := re.fullmatch(r"\w+::(\w+)", text):
        return enum[1]
    if text.startswith("{"):
        return tuple(value_of(item, in_nn) for item in re.findall(r"[^{}, ]+", text)) or None
    if quotient := re.fullmatch(r"([\d.]+) / ([\d.]+)", text):
        return float(quotient[1]) / float(quotient[2])
    try:
        return ast.literal_eval(text.title() if text in ("true", "false") else text)
    except (ValueError, SyntaxError):
        return None


def cpp_defaults():
    """For each function and class, the defaults that its overloads give each parameter."""
    found = defaultdict(lambda: defaultdict(list))
    for layer, text in HEADERS:
        in_nn = layer == "nn"
        calls = re.findall(r"(\w+)\(((?:[^()]|\(\))*)\)", text)
        bases = re.findall(r"struct RETAPE_API (\w+) : ([^{]*)", text)
        for name, parameters in calls + bases:
            defaults = dict(ASSIGNMENT.findall(parameters))
            for struct in re.findall(r"([\w:]+Options)\b(?!\()", parameters):
                defaults |= fields_of(struct, in_nn)
            for parameter, default in defaults.items():
                if (value := value_of(default.strip(), in_nn)) is not None:
                    found[name][parameter].append(value)
    return found


def python_defaults(function):
    if isinstance(function, type) or inspect.isfunction(function):
        try:
            parameters = inspect.signature(function).parameters.values()
        except ValueError:
            return []
        return [(p.name, p.default) for p in parameters if p.default is not p.empty]
    if type(function) is not type(rt.add):
        return []
    literal = r"(\w+): [^=:]+ = (-?[\d.]+(?:e-?\d+)?|True|False|'[^']*'|\([^)]+\))"
    return [(name, ast.literal_eval(text)) for name, text in re.findall(literal, function.__doc__)]


def pairs():
    """Each Python default that has a counterpart, with the counterpart's values."""
    in_cpp = cpp_defaults()
    for module in MODULES:
        for name, function in vars(module).items():
            theirs = in_cpp.get(name) or in_cpp.get(re.sub(r"\dd$", "", name), {})
            for parameter, value in python_defaults(function):
                values = theirs.get(parameter) or theirs.get(CPP_NAMES.get(parameter))
                # None leaves the choice to C++.
                if values and value is not None:
                    label = f"{module.__name__}.{name}({parameter})"
                    other = CPP_VALUES.get((parameter, value), value)
                    yield label, value if value in values else other, values


PAIRS = list(pairs())


def test_pythons_defaults_are_those_of_cpp():
    assert [(label, ours, theirs) for label, ours, theirs in PAIRS if ours not in theirs] == []


@pytest.mark.parametrize(
    "label",
    """
    Tensor.topk(dim) Tensor.topk(largest) retape.conv2d(stride) retape.nn.Conv2d(padding_mode)
    retape.nn.BatchNorm2d(momentum) retape.nn.LeakyReLU(negative_slope) retape.nn.Dropout(p)
    retape.nn.CrossEntropyLoss(reduction) retape.nn.TransformerEncoderLayer(layer_norm_eps)
    retape.nn.init.kaiming_uniform_(mode) retape.optim.AdamW(betas)
    retape.amp.GradScaler(init_scale) retape.optim.lr_scheduler.LinearLR(start_factor)
    retape.utils.data.DataLoader(batch_size)
    """.split(),
)
def test_each_kind_of_declaration_is_compared(label):
    assert label in {compared for compared, _, _ in PAIRS}
