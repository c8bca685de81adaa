"""What a file of cases writes down."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from .formats import FLOAT32, FLOAT64, Format


@dataclass(frozen=True)
class Entry:
    """One number that retape gave, with the true one."""

    format: Format
    point: tuple  # the arguments, rounded to the format
    kind: str  # "value", "fused", "recorded", "by gradient" or "second"
    output: int  # its place among the elements of all results
    by: tuple[int, ...]  # the arguments that it is differentiated by, in that order
    elements: tuple[int, ...]  # likewise, as places among the elements of all arguments
    gradient: float  # the incoming one
    got: float
    want: float

    @property
    def order(self):
        return len(self.by)

    def __str__(self):
        by = f" by {self.elements} with gradient {self.gradient:g}" if self.by else ""
        place = f"{self.format.dtype} at {self.point}: {self.kind} of output {self.output}{by}"
        return f"{place} is {self.got!r}, not {self.want!r}"


@dataclass(frozen=True)
class Miss:
    """A region where retape is known to be wrong. The case fails if nothing in it is wrong."""

    reason: str
    region: Callable[[Entry], bool]


@dataclass(frozen=True)
class Case:
    """A function of small tensors, the same on mpmath numbers, and the points to compare them at.

    A point is a tuple of arguments, each a number or nested lists of numbers. `function` gets them
    as tensors and returns one or several. `formula` gets them with mpmath's numbers in place of the
    floats, and returns the same elements in the same order, nested in any way. Outside its domain
    it may divide by zero, raise ValueError or return complex numbers.

    An infinity, a pole or an end of the domain is taken as a limit. Nothing is compared that has no
    true value, such as the slope at a kink, or a limit that depends on which infinity is larger.
    The formula runs about 2n² times for n variable elements, thrice that for a limit, and n times
    as often where the allowance for conditioning is needed. So keep n small.
    """

    name: str
    ops: str  # the registry's names for what it covers, with spaces between
    function: Callable
    formula: Callable
    points: Callable[[Format], Iterable]  # a bare number stands for a tuple of one
    misses: Sequence[Miss] = ()
    constants: Sequence[int] = ()  # the arguments that require no grad
    gradients: Callable[[Format], Iterable[float]] = lambda _: (1.0,)  # the incoming ones
    formats: Sequence[Format] = (FLOAT32, FLOAT64)
    order: int = 2  # of the highest derivative

    # The allowed error has three parts. The first is so many epsilons of the true number, or, for
    # tensors, of the largest one that belongs to the same arguments.
    ulps: float = 8
    # The second is what the true number moves by when each input moves by so many epsilons.
    # Among huge inputs that can excuse almost any finite number, so make it 0 where they are exact.
    input_ulps: float = 4
    # The third is `ulps` epsilons of this: the size of terms that must cancel in any formula.
    terms: Callable[[Entry], float] = lambda _: 0.0
