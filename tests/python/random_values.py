"""Random nested values of all that a file holds, and a description that tells any two apart."""

import argparse
import collections
import datetime
import pathlib
import random
import struct

import numpy as np

import retape as rt

TEXTS = ["", "a", "a.b", "0", "größe😀", "=1+1", "line\nbreak", "nul\0", "\udcff", "x" * 2000, "#0"]
TEXTS += ["__metadata__", "retape-structure", "../up", "list"]
INTEGERS = [0, 1, -1, 255, 256, 2**31, -(2**31) - 1, 2**63 - 1, -(2**63), 2**63, -(2**70), 7**900]
FLOATS = [0.0, -0.0, 0.1, 1.0, 1e16, 5e-324, 1.7976931348623157e308, float("inf"), float("nan")]
ARRAYS = ["?", "i1", "u2", "u4", "u8", "i8", "f2", "f4", "f8", "c8", "c16", "g", "U3", "S2"]
ARRAYS += ["M8[ns]", "m8[2D]", "O", [("a", "f4"), ("b", "i2", (2,))]]
TENSORS = [rt.bool, rt.uint8, rt.int16, rt.int64, rt.float16, rt.float32, rt.float64, rt.complex64]


class Values:
    """With `plain`, it keeps to what torch.load takes under weights_only."""

    def __init__(self, seed, plain=False):
        self.random = random.Random(seed)
        self.plain = plain
        self.made = []
        self.blocks = []

    def pick(self, *choices):
        return self.random.choice(choices)

    def shape(self):
        return tuple(self.pick(0, 1, 2, 2, 3, 3) for _ in range(self.pick(0, 1, 2, 2, 3)))

    def numbers(self, shape):
        count = int(np.prod(shape))
        return np.array([self.random.randrange(100) for _ in range(count)]).reshape(shape)

    def tensor(self):
        if self.blocks and self.random.random() < 0.5:
            x = self.pick(*self.blocks)
            views = x, x.T, x[1], x[:, 1], x[:, 2], x[1:3], x[2:], x[::2, 1:], x[0].expand(2, 4)
            return self.pick(*views).detach()
        shape = self.pick((4, 4), self.shape())
        x = rt.from_numpy(self.numbers(shape)).to(self.pick(*TENSORS))
        if shape == (4, 4):
            self.blocks.append(x)
        trains = x.is_floating_point() and self.pick(True, False)
        x = rt.nn.Parameter(x, trains) if self.pick(0, 0, 1) else x.detach().requires_grad_(trains)
        if self.pick(0, 0, 0, 1):
            x.note = self.key()
        return x

    def array(self):
        array = self.numbers(self.shape()).astype(self.pick(*ARRAYS))
        if array.dtype.kind in "OV" or array.size == 0:
            return array
        return self.pick(array, array.T, array.flat[0])

    def key(self, depth=0):
        if depth < 2 and self.random.random() < 0.1:
            return tuple(self.key(depth + 1) for _ in range(self.pick(0, 1, 2)))
        integers = INTEGERS[:-1] if self.plain else INTEGERS
        others = [None, True, 0.5, b"key", b"", self.pick(*integers)]
        return self.pick(self.pick(*TEXTS), self.pick(*TEXTS), self.pick(*others))

    def leaf(self):
        simple = [
            self.pick(*FLOATS),
            self.random.gauss(0, 1e3),
            self.random.randbytes(self.pick(1, 300)),
            bytearray(b"\0\xff"),
            complex(1.5, -0.0),
            self.pick(rt.Size([2, 3]), rt.device("cuda:1"), rt.device("cpu"), rt.bfloat16),
            {self.key() for _ in range(self.pick(0, 3))},
            collections.Counter([30, 30, "a"]),
        ]
        rich = [
            frozenset([self.key()]),
            range(1, 9, 2),
            slice(1, None),
            pathlib.Path("/runs/größe"),
            datetime.datetime(2020, 2, 29, 12, tzinfo=datetime.UTC),
            np.dtype("f4"),
        ]
        makers = [self.key, self.tensor, self.tensor, lambda: self.pick(*simple)]
        return self.pick(*makers, *([] if self.plain else [self.array, lambda: self.pick(*rich)]))()

    def value(self, depth=0):
        if depth > 3 or self.random.random() < 0.15 * depth + 0.05:
            made = self.leaf()
        elif self.made and self.random.random() < 0.15:
            return self.pick(*self.made)
        elif self.random.random() < 0.2:
            pool = self.pick(FLOATS, INTEGERS[:9], [True, 1, 1.0])
            made = self.pick(list, tuple)(self.pick(*pool) for _ in range(self.pick(0, 1, 5)))
        else:
            pairs = [(self.key(), self.value(depth + 1)) for _ in range(self.pick(0, 1, 3, 5))]
            items = [item for _, item in pairs]
            kinds = [dict(pairs), dict(pairs), collections.OrderedDict(pairs), items, tuple(items)]
            if not self.plain:
                kinds += [collections.deque(items, 9)]
                kinds += [collections.defaultdict(self.pick(list, collections.Counter), pairs)]
                kinds += [argparse.Namespace(**{f"a{i}": item for i, item in enumerate(items)})]
            made = self.pick(*kinds)
        self.made.append(made)
        return made


def addresses(tensor):
    offsets = np.zeros((), np.int64)
    for size, stride in zip(tensor.shape, tensor.stride(), strict=True):
        offsets = offsets[..., None] + np.arange(size) * stride
    return (tensor.data_ptr() + offsets.ravel() * tensor.element_size()).tolist()


def described(value):
    """Types, bits, and which containers and elements are the same, for retape or PyTorch."""
    objects, elements = {}, {}

    def describe(x):
        kind = type(x).__name__
        if isinstance(x, float):
            return kind, struct.pack("d", x)
        if isinstance(x, set | frozenset):
            return kind, sorted(repr(describe(item)) for item in x)
        if isinstance(x, np.ndarray | np.generic):
            return kind, x.dtype, x.shape, repr(x.tolist())
        if isinstance(x, tuple):
            return kind, [describe(item) for item in x]
        is_tensor = kind in ("Tensor", "Parameter")
        if not is_tensor and not isinstance(
            x, dict | list | collections.deque | argparse.Namespace
        ):
            return kind, repr(x).replace("torch.", "retape.")
        if id(x) in objects:
            return "same", objects[id(x)][0]
        objects[id(x)] = len(objects), x
        if is_tensor:
            # Each element gives the first tensor that shows it, and its position in there.
            ties = [
                first if (first := elements.setdefault(address, (id(x), i)))[0] != id(x) else None
                for i, address in enumerate(addresses(x))
            ]
            ties = [tie and (objects[tie[0]][0], tie[1]) for tie in ties]
            content = describe(x.dtype), tuple(x.shape), x.tolist(), x.requires_grad, ties
        elif isinstance(x, dict):
            content = [(describe(key), describe(item)) for key, item in x.items()]
        else:
            content = [] if kind == "Namespace" else [describe(item) for item in x]
        settings = getattr(x, "maxlen", None), getattr(x, "default_factory", None)
        attributes = [(name, describe(item)) for name, item in getattr(x, "__dict__", {}).items()]
        return kind, content, settings, attributes

    return describe(value)
