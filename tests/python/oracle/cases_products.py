"""Sums of products."""

from mpmath import mp

import retape

from . import Case

CASES = [
    Case(
        "dot",
        "dot",
        retape.dot,
        mp.fdot,
        lambda f: [([0.0, 2.0], [-3.0, -0.0]), ([f.huge, f.tiny], [f.tiny, 2 * f.huge])],
    ),
]
